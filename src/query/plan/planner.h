#pragma once

#include <map>
#include <vector>

#include "query/plan/estimate.h"
#include "query/plan/plan.h"
#include "query/plan/readiness.h"
#include "query/tuning.h"

namespace varve::query {

// Orders clauses by estimated cost. It owns the relations that its plans point to.
class Planner {
 public:
  Planner(const Program& program, Budget& budget)
      : program_(program), budget_(budget), readiness_(budget), charge_(budget) {}

  Result<Plan> plan_query(const Tuning& tuning = {});

  // Whatever follows `step` in `plan` and can run without it, for rows on which the step failed.
  // If that drops them, the failure is no error: another order would never have met it.
  Result<Plan> plan_guard(const Plan& plan, const Step& step);

 private:
  struct Task {
    const Body& body;
    ClauseList clauses;
    VarSet bound;
    VarSet wanted;
    bool distinct = false;  // the rows must not repeat
    const Relation* within = nullptr;
    std::size_t origins = 0;  // variables beyond the body's
    double rows = 0;          // that come in, if known
    VarSet keys;              // that its rows will be grouped by
    std::size_t beam = 0;     // how many paths to follow, if more than usual
  };
  struct Move {
    std::size_t clause = 0;
    Method method = Method::kCall;
    double rows = 0;
    double shrunk = 0;  // the rows left if duplicates are dropped afterwards, where that pays
  };
  // Some of the clauses, in an order.
  struct Path {
    Outlook outlook;
    double cost = 0;
    std::vector<Move> moves;
    std::vector<bool> done;
    std::uint64_t signature = 0;  // of `done`, and of what is clustered
  };
  struct Candidate {
    const Path* from;
    std::size_t clause;
    Estimate estimate;
    std::uint64_t signature;
    double rank;
  };

  Result<Plan> plan(const Task& task);
  Status add_candidates(const Task& task, const Path& path, std::vector<Candidate>& out);
  Result<Estimate> estimate(const Task& task, const Clause& clause, const Outlook& before);
  Path extend(const Task& task, const Candidate& candidate);
  Result<Plan> make_steps(const Task& task, const Path& path);
  Result<const Relation*> relation_for(const Task& task, const Clause& clause, const VarSet& bound,
                                       double rows);
  Status plan_relation(Relation& relation);
  Result<Branch> plan_branch(const Relation& relation, const Body& body);
  Result<Plan> plan_completely(const Task& task);
  Result<Plan> improved(Task task, Plan first);
  Result<std::optional<Plan>> plan_with_late_reads();

  const Program& program_;
  Budget& budget_;
  Readiness readiness_;
  Charge charge_;
  std::map<const Clause*, PatternSizes> sizes_;
  std::map<std::pair<Adornment, bool>, Relation> relations_;  // also by Relation::origins
  std::vector<Relation*> postponed_;  // met in recursion, and not planned yet
};

}  // namespace varve::query
