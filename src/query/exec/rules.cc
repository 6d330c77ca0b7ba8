// Rules are solved on demand. Each new set of arguments goes through the rule's bodies once. A
// recursive use keeps the rows that reach it, and joins each of them with each answer once,
// whichever of the two comes first. That is semi-naive evaluation of the magic-sets rewriting.
// Most recursive rules with two parameters take a quicker way: see plan/chains.h.
#include <deque>

#include "query/exec/chain_solver.h"
#include "query/exec/table_join.h"

namespace varve::query {
namespace {

std::vector<std::size_t> places_in(const VarSet& set) {
  const std::vector<Var> vars = members(set);
  return {vars.begin(), vars.end()};
}

// What has been asked of a relation, and found.
struct Memo {
  Memo(const Relation& relation, Budget& budget)
      : demands(relation.given.count() * (relation.origins ? 2 : 1), budget),
        answers(relation.rule->arity, budget),
        index(places_in(relation.given), budget) {}

  RowSet demands;
  std::size_t served = 0;  // of the demands
  RowSet answers;
  JoinIndex index;  // of the answers, by the given parameters
};

struct Goal {
  const Relation& relation;
  Memo memo;
  std::vector<Pipeline> bodies;  // made when first needed
  std::size_t readers = 0;       // joins that are passing on its answers
};

class RecursiveJoin;

}  // namespace

class Solver {
 public:
  explicit Solver(Runtime& runtime) : runtime_(runtime) {}

  Goal& goal(const Relation& relation) {
    for (Goal& known : goals_) {
      if (&known.relation == &relation) return known;
    }
    return goals_.emplace_back(Goal{relation, Memo(relation, runtime_.budget())});
  }
  void add(RecursiveJoin& join) { joins_.push_back(&join); }

  // Finds every answer to every demand so far.
  Status solve();

 private:
  Result<bool> serve(Goal& goal);

  Runtime& runtime_;
  std::deque<Goal> goals_;
  std::vector<RecursiveJoin*> joins_;
};

namespace {

class RuleJoin final : public TableJoin {
 public:
  using TableJoin::TableJoin;

  Status push(const Batch& in) override {
    const Columns keys = values_at(in, places_);
    Columns demands = keys;
    if (goal_.relation.origins) {
      demands.vectors.insert(demands.vectors.end(), keys.vectors.begin(), keys.vectors.end());
    }
    VARVE_TRY(goal_.memo.demands.insert(demands));
    VARVE_TRY(solver_.solve());
    ++goal_.readers;
    VARVE_TRY(join_answers(in, keys));
    if (--goal_.readers == 0) bound_memory();
    return {};
  }

 private:
  Status join_answers(const Batch& in, const Columns& keys) {
    Memo& memo = goal_.memo;
    if (places_.size() == clause().terms.size()) {
      return filter(in, memo.answers.find(keys), clause().as<Invocation>()->negated);
    }
    VARVE_TRY(memo.index.extend(memo.answers.table(), memo.answers.size()));
    return join(in, keys, memo.index, memo.answers.table(), output_places());
  }

  // Without recursion, old answers only save work, which is not worth unbounded memory.
  void bound_memory() {
    constexpr std::size_t kMostKept = 8 * kBatchRows;
    if (goal_.relation.rule->recursive || goal_.memo.demands.size() < kMostKept) return;
    goal_.memo = Memo(goal_.relation, budget());
    for (Pipeline& body : goal_.bodies) body.forget();
  }

  const std::vector<std::size_t> places_ = key_places();
  Solver& solver_ = runtime().solver(*step().relation->rule);
  Goal& goal_ = solver_.goal(*step().relation);
};

// The one operator that passes rows on after push() has returned: when the solver calls catch_up().
class RecursiveJoin final : public TableJoin {
 public:
  explicit RecursiveJoin(Wiring wiring) : TableJoin(std::move(wiring)) { solver_.add(*this); }

  Status push(const Batch& in) override {
    VARVE_TRY(memo_.demands.insert(values_at(in, places_in(step().relation->given))));
    const Columns keys = values_at(in, places_);
    Columns rows = keys;
    for (const Var var : step().carried) rows.vectors.push_back(in.columns[var]);
    VARVE_TRY(waiting_.append(rows));
    VARVE_TRY(answer_index_.extend(memo_.answers.table(), seen_));
    return join(in, keys, answer_index_, memo_.answers.table(), outputs_);
  }

  // Joins the answers that are new to it with the rows that wait, and says if there were any.
  Result<bool> catch_up() {
    const Table& answers = memo_.answers.table();
    if (seen_ == answers.size()) return false;
    VARVE_TRY(waiting_index_.extend(waiting_, waiting_.size()));
    while (seen_ < answers.size()) {
      const Columns fresh = answers.read(seen_);
      seen_ += fresh.rows;
      Columns keys{fresh.rows};
      for (const std::size_t place : places_) keys.vectors.push_back(fresh.vectors[place]);
      VARVE_TRY(waiting_index_.probe(
          keys, [&](RowList found, RowList rows) { return resume(rows, fresh, found); }));
    }
    return true;
  }

 private:
  Status resume(RowList rows, const Columns& answers, RowList found) {
    Batch out = unit_batch(plan());
    out.rows = rows.size();
    std::size_t column = places_.size();
    for (const Var var : step().carried) out.columns[var] = share(waiting_[column++].gather(rows));
    for (const Output& output : step().outputs) {
      out.columns[output.var] = share(answers.vectors[output.place]->gather(found));
    }
    return pass_on(out);
  }

  const std::vector<std::size_t> places_ = key_places();
  const std::vector<std::size_t> outputs_ = output_places();
  Solver& solver_ = runtime().solver(*step().relation->rule);
  Memo& memo_ = solver_.goal(*step().relation).memo;
  Table waiting_{places_.size() + step().carried.size(), budget()};  // keys, then what is carried
  JoinIndex waiting_index_{places_in(first_variables(places_.size())), budget()};
  JoinIndex answer_index_{places_, budget()};
  std::size_t seen_ = 0;  // answers that every waiting row has been joined with
};

}  // namespace

Result<bool> Solver::serve(Goal& goal) {
  Memo& memo = goal.memo;
  if (memo.served == memo.demands.size()) return false;
  const std::vector<Branch>& branches = goal.relation.branches;
  while (goal.bodies.size() < branches.size()) {
    const Branch& branch = branches[goal.bodies.size()];
    goal.bodies.emplace_back(runtime_, branch.plan, [&memo, &branch](const Batch& batch) -> Status {
      RowSet& target = branch.asks_again ? memo.demands : memo.answers;
      VARVE_TRY(target.insert(columns_of(batch, branch.results)));
      return {};
    });
  }
  const Columns demands = memo.demands.table().read(memo.served);
  memo.served += demands.rows;
  for (std::size_t i = 0; i < branches.size(); ++i) {
    VARVE_TRY(goal.bodies[i].push(batch_of(demands, branches[i].inputs, branches[i].plan)));
  }
  return true;
}

// Serving a goal may add others.
Status Solver::solve() {
  for (bool progress = true; progress;) {
    progress = false;
    for (std::size_t done = 0; done < goals_.size();) {
      VARVE_ASSIGN(const bool served, serve(goals_[done]));
      progress |= served;
      done += served ? 0 : 1;
      VARVE_TRY(runtime_.budget().tick(1));
    }
    for (RecursiveJoin* join : joins_) {
      VARVE_ASSIGN(const bool joined, join->catch_up());
      progress |= joined;
    }
  }
  return {};
}

Runtime::Runtime(Planner& planner, Budget& budget) : planner_(planner), budget_(budget) {}

Runtime::~Runtime() = default;

Solver& Runtime::solver(const Rule& rule) {
  std::unique_ptr<Solver>& solver = solvers_[rule.component];
  if (!solver) solver = std::make_unique<Solver>(*this);
  return *solver;
}

std::unique_ptr<Operator> make_rule_join(Wiring wiring) {
  auto general = std::make_unique<RuleJoin>(wiring);
  if (!wiring.step.relation->chains) return general;
  return make_chain_join(std::move(wiring), std::move(general));
}

std::unique_ptr<Operator> make_recursive_join(Wiring wiring) {
  return std::make_unique<RecursiveJoin>(std::move(wiring));
}

}  // namespace varve::query
