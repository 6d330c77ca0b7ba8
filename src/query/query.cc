// A query's path: syntax/ reads it, plan/ orders its clauses, exec/ finds the rows that satisfy
// them, and results/ shapes those. data/ and functions/ serve all four.
#include "query/query.h"

#include "query/exec/pipeline.h"
#include "query/results/results.h"

namespace varve::query {

Status run(const edn::Form& query, const Inputs& inputs, const Options& options, const Sink& sink) {
  Budget budget(options);
  VARVE_TRY(budget.check());
  VARVE_ASSIGN(const Program program, compile(query, inputs, budget));
  Planner planner(program, budget);
  VARVE_ASSIGN(const Plan plan, planner.plan_query());
  VARVE_TRY(sink.begin(program.header));
  Results results(program, sink, budget);
  if (results.complete()) return {};
  Runtime runtime(planner, budget);
  const Pipeline pipeline(runtime, plan, [&](const Batch& batch) { return results.add(batch); });
  Status status = pipeline.push(unit_batch(plan));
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
