#include "query/plan/planner.h"

#include <algorithm>

#include "query/plan/chains.h"
#include "query/plan/distinctness.h"
#include "query/plan/late_reads.h"
#include "query/plan/tail_calls.h"

namespace varve::query {
namespace {

// A rule is planned once, for about this many sets of arguments at a time.
constexpr double kAssumedDemands = 32;
// With more, their paths may overlap so much that it is better to remember the answers on the way.
constexpr double kMostOrigins = 8;
constexpr double kMostRows = 1e30;

double first_rows(const VarSet& bound) { return bound.any() ? kAssumedDemands : 1; }

constexpr std::size_t kFullyTriedClauses = 6;

// Wide enough to try every order of that many.
std::size_t beam_width(std::size_t clauses) {
  return std::clamp<std::size_t>(8000 / (clauses * clauses + 1), 1, 20);
}

std::uint64_t signature_of(std::size_t clause) {
  return hash_value(ValueView::integer(static_cast<std::int64_t>(clause)));
}

bool is_predicate(const Clause& clause) {
  return clause.as<Call>() != nullptr && clause.terms.empty();
}

bool duplicates_matter(const Program& program) {
  bool aggregates = false;
  for (const FindElement& element : program.find) {
    using enum Aggregate;
    const Aggregate kind = element.aggregate;
    if (kind == kNone) continue;
    aggregates = true;
    if (std::ranges::count(std::array{kMin, kMax, kCountDistinct, kDistinct, kLeast, kGreatest},
                           kind) == 0) {
      return true;
    }
  }
  return !aggregates && (program.limit > 1 || program.offset > 0);
}

double grouped_cost(const Plan& plan) {
  const double grouping = plan.rows * static_cast<double>(plan.keys.count()) * kHashCost / 2;
  return plan.cost + grouping + (plan.late ? plan.late->cost : 0);
}

bool is_recursion(const Relation* within, const Clause& clause) {
  return within != nullptr && recurs(*within->rule, clause);
}

}  // namespace

Result<Plan> Planner::plan_query(const Tuning& tuning) {
  VARVE_TRY(readiness_.check(program_.where, {}, program_.wanted));
  const bool aggregates = std::ranges::any_of(program_.find, [](const FindElement& element) {
    return element.aggregate != Aggregate::kNone;
  });
  const Task task{.body = program_.where,
                  .clauses = clauses_of(program_.where),
                  .wanted = program_.wanted,
                  .distinct = duplicates_matter(program_),
                  .keys = aggregates ? group_keys(program_) : VarSet()};
  VARVE_ASSIGN(Plan whole, plan_completely(task));
  if (task.keys.any() && whole.rows >= tuning.late_rows) {
    VARVE_ASSIGN(std::optional<Plan> split, plan_with_late_reads());
    if (split && grouped_cost(*split) <= grouped_cost(whole) * tuning.late_leeway) {
      return *std::move(split);
    }
  }
  return improved(task, std::move(whole));
}

// A dear plan is worth a wider search, of about a hundredth of its cost.
Result<Plan> Planner::improved(Task task, Plan first) {
  constexpr double kCandidateCost = 100;
  constexpr double kWidestBeam = 256;
  constexpr double kMostCandidates = 200'000;  // whatever an estimate says
  const std::size_t count = task.clauses.size();
  const double affordable = std::min(first.cost / 100 / kCandidateCost, kMostCandidates) /
                            static_cast<double>(count * count);
  if (count <= kFullyTriedClauses) return first;
  task.beam = static_cast<std::size_t>(std::min(affordable, kWidestBeam));
  if (task.beam < 2 * beam_width(count)) return first;
  VARVE_ASSIGN(Plan second, plan_completely(task));
  return second.cost < first.cost ? std::move(second) : std::move(first);
}

Result<std::optional<Plan>> Planner::plan_with_late_reads() {
  const LateReads reads = find_late_reads(program_);
  const std::size_t number = program_.where.names.size();
  if (reads.late.empty() || number == kMaxVariables) return std::nullopt;
  ClauseList stuck = reads.early;
  VarSet bound;
  VARVE_TRY(readiness_.take_runnable(stuck, bound));
  if (!stuck.empty()) return std::nullopt;
  const Task task{.body = program_.where,
                  .clauses = reads.early,
                  .wanted = reads.wanted,
                  .distinct = duplicates_matter(program_),
                  .keys = reads.keys};
  VARVE_ASSIGN(Plan early, plan_completely(task));
  VARVE_ASSIGN(early, improved(task, std::move(early)));
  // Planned for one batch: a page may leave most groups unread, and then no hash table pays.
  const double batch = std::clamp<double>(early.groups, 1, kBatchRows);
  VARVE_ASSIGN(Plan late, plan({.body = program_.where,
                                .clauses = reads.late,
                                .bound = VarSet(reads.keys).set(number),
                                .wanted = group_keys(program_).set(number),
                                .origins = 1,
                                .rows = batch}));
  for (Step& step : late.steps) step.rows *= early.groups / batch;
  late.cost = early.groups * static_cast<double>(reads.late.size()) * kHashCost;
  early.late = std::make_shared<const Plan>(std::move(late));
  return early;
}

Result<Plan> Planner::plan_guard(const Plan& plan, const Step& step) {
  ClauseList later;
  const auto add = [&](std::span<const Step> steps) {
    for (const Step& other : steps) {
      if (other.clause != nullptr && other.method != Method::kRecursion)
        later.push_back(other.clause);
    }
  };
  add({&step + 1, plan.steps.data() + plan.steps.size()});
  if (plan.late) add(plan.late->steps);
  VarSet bound = step.bound;
  VARVE_ASSIGN(ClauseList runnable, readiness_.take_runnable(later, bound));
  return plan_completely({.body = *plan.body,
                          .clauses = std::move(runnable),
                          .bound = step.bound,
                          .origins = plan.width - plan.body->names.size()});
}

Result<Plan> Planner::plan_completely(const Task& task) {
  VARVE_ASSIGN(Plan result, plan(task));
  while (!postponed_.empty()) {
    Relation& relation = *postponed_.back();
    postponed_.pop_back();
    VARVE_TRY(plan_relation(relation));
  }
  return result;
}

// Extends the most promising paths by a clause at a time, keeping one for each set of clauses.
Result<Plan> Planner::plan(const Task& task) {
  const std::size_t count = task.clauses.size();
  const double rows = task.rows > 0 ? task.rows : first_rows(task.bound);
  const std::size_t width = std::max(task.beam, beam_width(count));
  std::vector<Path> paths(1);
  paths[0].outlook = {task.bound, rows,
                      std::vector<double>(task.body.names.size() + task.origins, rows)};
  paths[0].done.resize(count);
  std::vector<Candidate> candidates;
  for (std::size_t length = 0; length < count; ++length) {
    candidates.clear();
    for (const Path& path : paths) VARVE_TRY(add_candidates(task, path, candidates));
    VARVE_TRY(budget_.tick(paths.size() * count));
    std::ranges::stable_sort(candidates, {}, &Candidate::rank);
    std::vector<Path> longer;
    for (const Candidate& candidate : candidates) {
      if (longer.size() == width) break;
      if (std::ranges::count(longer, candidate.signature, &Path::signature) > 0) continue;
      longer.push_back(extend(task, candidate));
    }
    VARVE_CHECK(!longer.empty());
    paths = std::move(longer);
  }
  return make_steps(task, paths.front());
}

Status Planner::add_candidates(const Task& task, const Path& path, std::vector<Candidate>& out) {
  const std::size_t first = out.size();
  for (std::size_t i = 0; i < task.clauses.size(); ++i) {
    const Clause& clause = *task.clauses[i];
    if (path.done[i]) continue;
    VARVE_ASSIGN(const bool ready, readiness_.can_run(clause, path.outlook.bound));
    if (!ready) continue;
    VARVE_ASSIGN(Estimate next, estimate(task, clause, path.outlook));
    next.rows = std::min(next.rows, kMostRows);
    // Waiting does a predicate no good, so it leaves no choice.
    if (is_predicate(clause)) out.resize(first);
    std::uint64_t signature = path.signature + signature_of(i);
    // A dearer path may pay later, if it keeps entities in the order of the indexes.
    if (clause.as<Pattern>() != nullptr) {
      for (const Var var : members(clustered_by(clause, sizes_[&clause], path.outlook))) {
        signature += signature_of(task.clauses.size() + var);
      }
    }
    out.push_back({&path, i, next, signature, path.cost + next.cost + next.rows});
    if (is_predicate(clause)) break;
  }
  return {};
}

Result<Estimate> Planner::estimate(const Task& task, const Clause& clause, const Outlook& before) {
  if (clause.as<Call>() != nullptr) return estimate_call(clause, before);
  if (clause.as<Data>() != nullptr) return estimate_data(clause, before);
  if (clause.as<Pattern>() != nullptr) {
    if (!sizes_.contains(&clause)) {
      VARVE_ASSIGN(sizes_[&clause], measure_pattern(clause));
    }
    return estimate_pattern(clause, sizes_[&clause], before);
  }
  if (is_recursion(task.within, clause)) return estimate_rule(clause, nullptr, before);
  VARVE_ASSIGN(const Relation* relation, relation_for(task, clause, before.bound, before.rows));
  return estimate_rule(clause, relation, before);
}

Planner::Path Planner::extend(const Task& task, const Candidate& candidate) {
  Path path = *candidate.from;
  Outlook& outlook = path.outlook;
  const Clause& clause = *task.clauses[candidate.clause];
  path.done[candidate.clause] = true;
  path.signature = candidate.signature;
  path.cost += candidate.estimate.cost;
  VarSet needed = task.wanted;
  for (std::size_t i = 0; i < task.clauses.size(); ++i) {
    if (!path.done[i]) needed |= task.clauses[i]->variables;
  }
  double rows = candidate.estimate.rows;
  if ((clause.variables & needed & ~outlook.bound).none()) rows = std::min(rows, outlook.rows);
  for (std::size_t place = 0; place < clause.terms.size(); ++place) {
    const Term& term = clause.terms[place];
    if (!term.is_variable() || outlook.bound[term.var]) continue;
    double& domain = outlook.domains[term.var] = std::max(1.0, rows);
    if (clause.as<Pattern>() != nullptr) domain = sizes_[&clause].domains[place];
    if (const Data* data = clause.as<Data>()) domain = static_cast<double>(data->rows->size());
  }
  if (clause.as<Pattern>() != nullptr) {
    outlook.clustered |= clustered_by(clause, sizes_[&clause], candidate.from->outlook);
  }
  outlook.bound |= clause.variables;
  double combinations = 1;
  for (std::size_t var = 0; var < outlook.domains.size() && combinations < rows; ++var) {
    if (outlook.bound[var] && needed[var]) combinations *= outlook.domains[var];
  }
  const bool shrinks = combinations < rows / 2;
  if (shrinks) path.cost += rows * kHashCost;
  outlook.rows = shrinks ? combinations : rows;
  path.moves.push_back({candidate.clause, candidate.estimate.method, rows, outlook.rows});
  return path;
}

Result<Plan> Planner::make_steps(const Task& task, const Path& path) {
  const std::vector<Move>& moves = path.moves;
  std::vector<VarSet> needed(moves.size() + 1, task.wanted);  // before each move
  for (std::size_t i = moves.size(); i > 0; --i) {
    needed[i - 1] = needed[i] | task.clauses[moves[i - 1].clause]->variables;
  }
  Plan plan{.body = &task.body,
            .width = path.outlook.domains.size(),
            .rows = path.outlook.rows,
            .cost = path.cost,
            .keys = task.keys,
            .groups = 1};
  for (const Var key : members(task.keys)) {
    plan.groups = std::min(plan.rows, plan.groups * path.outlook.domains[key]);
  }
  plan.steps.reserve(moves.size() + 1);
  Distinctness distinctness(task.bound);
  VarSet live = task.bound & needed[0];
  for (std::size_t i = 0; i < moves.size(); ++i) {
    const Move& move = moves[i];
    const Clause& clause = *task.clauses[move.clause];
    Step step{move.method, &clause, nullptr, live, members(live & needed[i + 1]), {}, move.rows};
    if (clause.as<Invocation>() != nullptr) {
      const double rows = i == 0 ? first_rows(task.bound) : moves[i - 1].shrunk;
      VARVE_ASSIGN(step.relation, relation_for(task, clause, live, rows));
    }
    for (std::size_t place = 0; place < clause.terms.size(); ++place) {
      const Term& term = clause.terms[place];
      if (term.is_in(needed[i + 1] & ~live)) step.outputs.push_back({place, term.var});
    }
    distinctness.add(clause, step.outputs.empty() ? VarSet() : clause.variables & ~live);
    live = (live | clause.variables) & needed[i + 1];
    plan.steps.push_back(std::move(step));
    // Duplicates go where they are many, and before a step that would multiply them.
    const bool pays = i + 1 == moves.size()
                          ? task.distinct
                          : move.shrunk < move.rows || moves[i + 1].rows >= 2 * move.rows;
    if (pays && !distinctness.holds_for(live)) {
      plan.steps.push_back({.bound = live, .carried = members(live), .rows = move.shrunk});
      distinctness.restore(live);
    }
  }
  VARVE_TRY(charge_.add(plan.steps.capacity() * sizeof(Step)));
  return plan;
}

Result<const Relation*> Planner::relation_for(const Task& task, const Clause& clause,
                                              const VarSet& bound, double rows) {
  const Rule* rule = clause.as<Invocation>()->rule;
  // A rule that is being solved in full has every answer that it could ask itself for.
  if (task.within != nullptr && task.within->rule == rule && task.within->given.none())
    return task.within;
  const Adornment use{rule, known_places(clause, bound)};
  const bool recursion = is_recursion(task.within, clause);
  const bool few = rows <= kMostOrigins || (clause.variables & bound).none();
  VARVE_ASSIGN(const bool origins,
               few && !recursion ? has_only_tail_calls(use, readiness_) : false);
  Relation& relation =
      relations_.try_emplace({use, origins}, Relation{rule, use.given, origins}).first->second;
  if (recursion) {
    postponed_.push_back(&relation);
  } else {
    VARVE_TRY(plan_relation(relation));
  }
  return &relation;
}

Status Planner::plan_relation(Relation& relation) {
  if (!relation.branches.empty()) return {};
  for (const Body& body : relation.rule->bodies) {
    VARVE_ASSIGN(Branch branch, plan_branch(relation, body));
    const double answers =
        branch.plan.rows / first_rows(relation.given) * (branch.asks_again ? kUnknownFanout : 1);
    relation.answers += answers;
    relation.cost += branch.plan.cost / first_rows(relation.given) + 2 * answers * kHashCost;
    relation.branches.push_back(std::move(branch));
  }
  const auto plan_part = [&](const Body& body, ClauseList clauses, const VarSet& bound,
                             const VarSet& wanted) {
    return plan({body, std::move(clauses), bound, wanted});
  };
  VARVE_ASSIGN(relation.chains, plan_chains(relation, readiness_, plan_part));
  return {};
}

Result<Branch> Planner::plan_branch(const Relation& relation, const Body& body) {
  const std::vector<Var> given = members(relation.given);
  Task task{.body = body, .clauses = clauses_of(body), .within = &relation};
  Branch branch{.results = members(first_variables(relation.rule->arity))};
  if (relation.origins) {
    for (const Var parameter : given) {
      branch.inputs.push_back(static_cast<Var>(body.names.size() + task.origins++));
      branch.results[parameter] = branch.inputs.back();
    }
    if (const Clause* call = recursive_use(*relation.rule, body)) {
      std::erase(task.clauses, call);
      branch.asks_again = true;
      branch.results = branch.inputs;
      for (const Var parameter : given) branch.results.push_back(call->terms[parameter].var);
    }
  }
  branch.inputs.insert(branch.inputs.end(), given.begin(), given.end());
  for (const Var var : branch.inputs) task.bound.set(var);
  for (const Var var : branch.results) task.wanted.set(var);
  VARVE_ASSIGN(branch.plan, plan(task));
  return branch;
}

}  // namespace varve::query
