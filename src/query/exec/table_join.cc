#include "query/exec/table_join.h"

#include <numeric>

namespace varve::query {

// Made once for a step, whichever threads run it.
struct JoinTable {
  Table rows;
  JoinIndex index;
};

namespace {

// Gets the step's table, which `Result<JoinTable> make(Runtime&)` makes unless some operator has
// it.
template <typename Make>
Status hold_table(std::shared_ptr<const JoinTable>& table, Runtime& runtime, const Step& step,
                  const Make& make) {
  if (table) return {};
  return runtime.in_turn([&](Runtime& first) -> Status {
    table = first.join_table(step).lock();
    if (table) return {};
    VARVE_ASSIGN(JoinTable made, make(first));
    first.join_table(step) = table = std::make_shared<const JoinTable>(std::move(made));
    return {};
  });
}

std::vector<std::size_t> numbers_from(std::size_t first, std::size_t count) {
  std::vector<std::size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

class DataJoin final : public TableJoin {
 public:
  using TableJoin::TableJoin;

  Status push(const Batch& in) override {
    const RowSet& rows = *clause().as<Data>()->rows;
    const Columns keys = values_at(in, places_);
    if (places_.size() == clause().terms.size()) return filter(in, rows.find(keys));
    const auto index = [&](Runtime& first) -> Result<JoinTable> {
      JoinTable made{{0, first.budget()}, {places_, first.budget()}};
      VARVE_TRY(made.index.extend(rows.table(), rows.size()));
      return made;
    };
    VARVE_TRY(hold_table(table_, runtime(), step(), index));
    return join(in, keys, table_->index, rows.table(), output_places());
  }

 private:
  const std::vector<std::size_t> places_ = key_places();
  std::shared_ptr<const JoinTable> table_;  // only its index
};

// Reads the pattern once, when the first rows come. Its table has the keys, then the outputs.
class HashJoin final : public TableJoin {
 public:
  using TableJoin::TableJoin;

  Status push(const Batch& in) override {
    VARVE_TRY(hold_table(table_, runtime(), step(), [&](Runtime& first) { return build(first); }));
    return join(in, values_at(in, places_), table_->index, table_->rows,
                numbers_from(places_.size(), step().outputs.size()));
  }

 private:
  [[nodiscard]] std::vector<std::size_t> variable_places() const {
    std::vector<std::size_t> places = key_places();
    std::erase_if(places, [&](std::size_t place) { return clause().terms[place].is_constant(); });
    return places;
  }

  Result<JoinTable> build(Runtime& first) const {
    Step scan{.method = Method::kSeek, .clause = &clause()};
    for (const std::size_t place : places_)
      scan.outputs.push_back({place, clause().terms[place].var});
    scan.outputs.insert(scan.outputs.end(), step().outputs.begin(), step().outputs.end());
    std::vector<Var> vars;
    vars.reserve(scan.outputs.size());
    for (const Output& output : scan.outputs) vars.push_back(output.var);
    JoinTable made{{vars.size(), first.budget()},
                   {numbers_from(0, places_.size()), first.budget()}};
    const auto keep = [&](const Batch& batch) { return made.rows.append(columns_of(batch, vars)); };
    VARVE_TRY(make_pattern_scan({first, plan(), scan, keep})->push(unit_batch(plan())));
    VARVE_TRY(made.index.extend(made.rows, made.rows.size()));
    return made;
  }

  const std::vector<std::size_t> places_ = variable_places();
  std::shared_ptr<const JoinTable> table_;
};

}  // namespace

std::vector<std::size_t> TableJoin::key_places() const {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < clause().terms.size(); ++place) {
    if (clause().terms[place].is_known(step().bound)) places.push_back(place);
  }
  return places;
}

std::vector<std::size_t> TableJoin::output_places() const {
  std::vector<std::size_t> places;
  places.reserve(step().outputs.size());
  for (const Output& output : step().outputs) places.push_back(output.place);
  return places;
}

Columns TableJoin::values_at(const Batch& in, std::span<const std::size_t> places) const {
  Columns values{in.rows};
  for (const std::size_t place : places) {
    const Term& term = clause().terms[place];
    values.vectors.push_back(term.is_constant() ? share(Vector::repeated(term.value, in.rows))
                                                : in.columns[term.var]);
  }
  return values;
}

Status TableJoin::join(const Batch& in, const Columns& keys, const JoinIndex& index,
                       const Table& table, std::span<const std::size_t> columns) {
  if (columns.empty()) return filter(in, index.first(keys));
  return index.probe(keys, [&](RowList parents, RowList rows) {
    return emit_pairs(in, parents, table, rows, columns);
  });
}

Status TableJoin::filter(const Batch& in, RowList found, bool negated) {
  std::vector<Row> kept(in.rows);
  std::size_t count = 0;
  for (Row row = 0; row < found.size(); ++row) {
    kept[count] = row;
    count += (found[row] == kNoRow) == negated ? 1 : 0;
  }
  return emit(in, RowList(kept).first(count));
}

Status TableJoin::emit_pairs(const Batch& in, RowList parents, const Table& table, RowList rows,
                             std::span<const std::size_t> columns) {
  std::vector<Vector> outputs;
  outputs.reserve(columns.size());
  for (const std::size_t column : columns) outputs.push_back(table[column].gather(rows));
  return emit(in, parents, outputs);
}

std::unique_ptr<Operator> make_hash_join(Wiring wiring) {
  return std::make_unique<HashJoin>(std::move(wiring));
}

std::unique_ptr<Operator> make_data_join(Wiring wiring) {
  return std::make_unique<DataJoin>(std::move(wiring));
}

}  // namespace varve::query
