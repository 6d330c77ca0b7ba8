#include "query/exec/pipeline.h"

#include <utility>

namespace varve::query {
namespace {

class Distinct final : public Operator {
 public:
  using Operator::Operator;

  Status push(const Batch& in) override {
    auto next_place = static_cast<Row>(seen_.size());
    VARVE_ASSIGN(const std::vector<Row> places, seen_.insert(columns_of(in, step().carried)));
    std::vector<Row> fresh;
    fresh.reserve(seen_.size() - next_place);
    for (Row row = 0; row < in.rows; ++row) {
      if (places[row] != next_place) continue;
      fresh.push_back(row);
      ++next_place;
    }
    return emit(in, fresh);
  }

  void forget() override { seen_ = RowSet(step().carried.size(), budget()); }

 private:
  RowSet seen_{step().carried.size(), budget()};
};

std::unique_ptr<Operator> make_operator(Wiring wiring) {
  switch (wiring.step.method) {
    case Method::kSeek:
    case Method::kMerge:
      return make_pattern_scan(std::move(wiring));
    case Method::kHash:
      return make_hash_join(std::move(wiring));
    case Method::kData:
      return make_data_join(std::move(wiring));
    case Method::kCall:
      return make_call(std::move(wiring));
    case Method::kRule:
      return make_rule_join(std::move(wiring));
    case Method::kRecursion:
      return make_recursive_join(std::move(wiring));
    case Method::kDistinct:
      break;
  }
  return std::make_unique<Distinct>(std::move(wiring));
}

bool is_every_row(RowList rows, std::size_t count) {
  if (rows.size() != count) return false;
  Row difference = 0;
  for (Row row = 0; row < rows.size(); ++row) difference |= rows[row] ^ row;
  return difference == 0;
}

}  // namespace

Status Operator::emit(const Batch& in, RowList parents, std::span<Vector> outputs) {
  if (parents.empty()) return {};
  if (is_every_row(parents, in.rows)) return emit_all(in, outputs);
  Batch out{parents.size(), std::vector<VectorPtr>(in.columns.size())};
  for (const Var var : step().carried) out.columns[var] = share(in.columns[var]->gather(parents));
  return emit_beside(out, outputs);
}

Status Operator::emit_all(const Batch& in, std::span<Vector> outputs) {
  Batch out{in.rows, std::vector<VectorPtr>(in.columns.size())};
  for (const Var var : step().carried) out.columns[var] = in.columns[var];
  return emit_beside(out, outputs);
}

Status Operator::emit_beside(Batch& out, std::span<Vector> outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    out.columns[step().outputs[i].var] = share(std::exchange(outputs[i], {}));
  }
  return pass_on(out);
}

Status Operator::pass_on(const Batch& out) const {
  VARVE_TRY(budget().tick(out.rows));
  return wiring_.next(out);
}

Pipeline::Pipeline(Runtime& runtime, const Plan& plan, std::span<const Step> steps, Consumer sink)
    : first_(std::move(sink)) {
  operators_.reserve(steps.size());
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    operators_.push_back(make_operator({runtime, plan, *step, std::move(first_)}));
    first_ = [target = operators_.back().get()](const Batch& in) { return target->push(in); };
  }
}

void Pipeline::forget() {
  for (const auto& target : operators_) target->forget();
}

Columns columns_of(const Batch& batch, std::span<const Var> vars) {
  Columns columns{batch.rows};
  columns.vectors.reserve(vars.size());
  for (const Var var : vars) columns.vectors.push_back(batch.columns[var]);
  return columns;
}

Batch batch_of(const Columns& columns, std::span<const Var> vars, const Plan& plan) {
  Batch batch{columns.rows, std::vector<VectorPtr>(plan.width)};
  for (std::size_t i = 0; i < vars.size(); ++i) batch.columns[vars[i]] = columns.vectors[i];
  return batch;
}

}  // namespace varve::query
