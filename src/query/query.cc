// A query's path: syntax/ reads it, plan/ orders its clauses, exec/ finds the rows that satisfy
// them, on several threads with parallel/, and results/ shapes those. data/ and functions/ serve
// all.
#include "query/query.h"

#include "query/exec/pipeline.h"
#include "query/parallel/crew.h"
#include "query/results/results.h"
#include "query/tuning.h"

namespace varve::query {

namespace {

Status find_rows(Runtime& runtime, const Plan& plan, const Tuning& tuning, Results& results) {
  if (results.holds_back()) {
    VARVE_ASSIGN(const auto split, split_plan(plan, runtime.budget().limits(), tuning));
    if (split) return run_split(runtime, plan, *split, tuning, results);
  }
  const Pipeline pipeline(runtime, plan, [&](const Batch& batch) { return results.add(batch); });
  return pipeline.push(unit_batch(plan));
}

}  // namespace

Status run(const edn::Form& query, const Inputs& inputs, const Options& options, const Sink& sink) {
  return run(query, inputs, options, sink, Tuning());
}

Status run(const edn::Form& query, const Inputs& inputs, const Options& options, const Sink& sink,
           const Tuning& tuning) {
  Budget budget(options);
  VARVE_TRY(budget.check());
  VARVE_ASSIGN(const Program program, compile(query, inputs, budget));
  Planner planner(program, budget);
  VARVE_ASSIGN(const Plan plan, planner.plan_query(tuning));
  VARVE_TRY(sink.begin(program.header));
  Runtime runtime(planner, budget);
  Results results(program, plan, sink, runtime);
  if (results.complete()) return {};
  Status status = find_rows(runtime, plan, tuning, results);
  if (status) status = results.finish();
  return results.complete() ? Status() : status;
}

Result<std::string> explain(const edn::Form& query, const Inputs& inputs, const Options& options) {
  Budget budget(options);
  VARVE_ASSIGN(const Program program, compile(query, inputs, budget));
  Planner planner(program, budget);
  VARVE_ASSIGN(const Plan plan, planner.plan_query());
  return describe(program, plan);
}

Result<edn::Form> pull(const Db& db, const edn::Form& pattern, EntityId entity,
                       const Options& options) {
  Budget budget(options);
  VARVE_TRY(budget.check());
  VARVE_ASSIGN(const auto parsed, parse_pull_pattern(db, pattern, options.limits));
  return Puller(db, budget).pull(*parsed, entity);
}

}  // namespace varve::query
