#include <fmt/core.h>

#include "edn/text.h"
#include "model/tuple.h"
#include "query/data/repeats.h"
#include "query/exec/pipeline.h"
#include "query/exec/word_calls.h"

namespace varve::query {
namespace {

class CallOperator final : public Operator {
 public:
  using Operator::Operator;

  Status push(const Batch& in) override {
    if (!is_simple_) return push_each(in);
    if (clause().terms.empty()) {
      if (const auto kept = compare_by_words(call_, in)) return emit(in, *kept);
    } else if (std::optional<Vector> results = calculate_by_words(call_, in)) {
      return emit_all(in, {&*results, outputs_.size()});
    }
    if (const auto repeats = find_repeats(variable_arguments(in))) {
      VARVE_ASSIGN(const auto outcomes, evaluate_some(in, repeats->firsts));
      if (outcomes) return emit_repeated(in, *repeats, *outcomes);
    }
    return push_each(in);
  }

 private:
  Status push_each(const Batch& in) {
    std::vector<Row> failed;
    for (Row row = 0; row < in.rows; ++row) {
      const Status evaluated = evaluate(in, row);
      // Before binding, which may run all the later steps.
      VARVE_TRY(budget().tick(std::exchange(work_, 0)));
      if (evaluated) {
        VARVE_TRY(bind(in, row));
      } else if (evaluated.error().code == Code::kInvalid) {
        failed.push_back(row);
      } else {
        return explained(evaluated.error());
      }
    }
    if (!failed.empty()) VARVE_TRY(excuse(in, failed));
    drop_values();
    return flush(in);
  }

  // The call's results for some rows.
  struct Outcomes {
    std::vector<Row> places;  // by row: that of its value, or kNoRow if it has none
    Vector values;
  };

  [[nodiscard]] Columns variable_arguments(const Batch& in) const {
    Columns columns{in.rows};
    for (const Term& term : call_.args) {
      if (term.is_variable()) columns.vectors.push_back(in.columns[term.var]);
    }
    return columns;
  }

  // Nothing if a row fails, or the values grow large.
  Result<std::optional<Outcomes>> evaluate_some(const Batch& in, RowList rows) {
    Outcomes outcomes;
    for (const Row row : rows) {
      const Status evaluated = evaluate(in, row);
      VARVE_TRY(budget().tick(std::exchange(work_, 0)));
      if (!evaluated || outcomes.values.text_bytes() >= kBatchBytes) return std::nullopt;
      outcomes.places.push_back(values_.empty() ? kNoRow : outcomes.values.size());
      if (!values_.empty()) outcomes.values.push_back(values_[0]);
    }
    drop_values();
    return outcomes;
  }

  Status emit_repeated(const Batch& in, const Repeats& repeats, const Outcomes& outcomes) {
    std::vector<Row> found(in.rows);
    parents_.resize(in.rows);
    std::size_t count = 0;
    for (Row row = 0; row < found.size(); ++row) {
      parents_[count] = row;
      found[count] = outcomes.places[repeats.places[row]];
      count += found[count] != kNoRow ? 1 : 0;
    }
    parents_.resize(count);
    if (count > 0 && !outputs_.empty()) outputs_[0] = outcomes.values.gather({found.data(), count});
    return flush(in);
  }

  // Leaves in `values_` a value for each term, for each row that the call yields. A predicate
  // that holds yields one value.
  Status evaluate(const Batch& in, Row row) {
    for (std::size_t i = 0; i < args_.size(); ++i) {
      const Term& term = call_.args[i];
      args_[i] = term.is_constant() ? term.value.view() : (*in.columns[term.var])[row];
      work_ += weight_of(args_[i]) / 16;
    }
    drop_values();
    VARVE_ASSIGN(Value result, call_.function->apply(args_, state_));
    const std::size_t bytes = weight_of(result);
    work_ += bytes / 16;
    const bool yields = clause().terms.empty()
                            ? is_truthy(result)
                            : !result.view().is_nil() || call_.function == &same_value();
    if (!yields) return {};
    if (!call_.shape.many) {
      VARVE_TRY(take_apart(std::move(result)));
      return held_.add(bytes);
    }
    if (result.type() != ValueType::kTuple) return wrong_argument(result, "a collection");
    for (Value& item : tuple_items(result)) VARVE_TRY(take_apart(std::move(item)));
    return held_.add(bytes + values_.capacity() * sizeof(Value));
  }

  void drop_values() {
    values_.clear();
    if (values_.capacity() > kBatchRows) values_.shrink_to_fit();
    held_.release();
  }

  Status take_apart(Value value) {
    if (!call_.shape.tuple) {
      values_.push_back(std::move(value));
      return {};
    }
    std::vector<Value> items =
        value.type() == ValueType::kTuple ? tuple_items(value) : std::vector<Value>();
    if (items.size() < width_) return wrong_argument(value, fmt::format("a tuple of {}", width_));
    std::move(items.data(), items.data() + width_, std::back_inserter(values_));
    return {};
  }

  [[nodiscard]] bool agrees(const Batch& in, Row row, std::span<const Value> values) const {
    for (std::size_t place = 0; place < clause().terms.size(); ++place) {
      const Term& term = clause().terms[place];
      if (term.is_in(step().bound) && (*in.columns[term.var])[row] != values[place].view())
        return false;
    }
    return true;
  }

  Status bind(const Batch& in, Row row) {
    for (std::span<const Value> rest = values_; !rest.empty(); rest = rest.subspan(width_)) {
      if (!agrees(in, row, rest)) continue;
      parents_.push_back(row);
      if (outputs_.empty()) break;
      bool full = parents_.size() >= kBatchRows;
      for (std::size_t i = 0; i < outputs_.size(); ++i) {
        outputs_[i].push_back(rest[step().outputs[i].place]);
        full |= outputs_[i].text_bytes() >= kBatchBytes;
      }
      if (full) VARVE_TRY(flush(in));
    }
    return {};
  }

  Status flush(const Batch& in) {
    // Every step of a chain holds its texts until the last step is done with them.
    Charge texts(budget());
    for (const Vector& output : outputs_) VARVE_TRY(texts.add(output.text_bytes()));
    VARVE_TRY(emit(in, parents_, outputs_));
    parents_.clear();
    return {};
  }

  // Fails unless the other clauses drop all the rows on which the call failed.
  Status excuse(const Batch& in, RowList failed) {
    Batch suspects{failed.size(), std::vector<VectorPtr>(in.columns.size())};
    for (const Var var : members(step().bound))
      suspects.columns[var] = share(in.columns[var]->gather(failed));
    VARVE_TRY(runtime().in_turn([&](Runtime& first) { return run_guard(first, suspects); }));
    if (!std::exchange(survived_, false)) return {};
    if (failed.size() == 1) return explained(evaluate(in, failed[0]).error());
    VARVE_TRY(excuse(in, failed.first(failed.size() / 2)));
    return excuse(in, failed.subspan(failed.size() / 2));
  }

  Status run_guard(Runtime& first, const Batch& suspects) {
    if (!guard_) {
      VARVE_ASSIGN(guard_plan_, first.planner().plan_guard(plan(), step()));
      guard_.emplace(first, guard_plan_, [this](const Batch&) {
        survived_ = true;
        return Status();
      });
    }
    guard_->forget();
    return guard_->push(suspects);
  }

  [[nodiscard]] Status explained(Error error) const {
    if (error.code == Code::kInvalid || error.code == Code::kLimit) {
      error.cause = fmt::format("in {}, {}", edn::excerpt(*clause().form), error.cause);
      error.place = place_of(*clause().form);
    }
    return std::unexpected(std::move(error));
  }

  const Call& call_ = *clause().as<Call>();
  const std::size_t width_ = std::max<std::size_t>(1, clause().terms.size());
  // It tests or binds one new value, and reads no datoms.
  const bool is_simple_ = !call_.shape.many && !call_.shape.tuple && call_.db == nullptr &&
                          (variables_of(clause().terms) & step().bound).none();
  CallState state_{budget(), call_.db};
  std::vector<ValueView> args_ = std::vector<ValueView>(call_.args.size());
  std::vector<Value> values_;
  Charge held_{budget()};  // for values_
  std::size_t work_ = 0;   // not yet reported to the budget

  std::vector<Row> parents_;
  std::vector<Vector> outputs_ = std::vector<Vector>(step().outputs.size());

  Plan guard_plan_;
  std::optional<Pipeline> guard_;
  bool survived_ = false;
};

}  // namespace

std::unique_ptr<Operator> make_call(Wiring wiring) {
  return std::make_unique<CallOperator>(std::move(wiring));
}

}  // namespace varve::query
