#include "query/exec/table_join.h"

#include <numeric>

namespace varve::query {
namespace {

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
    VARVE_TRY(index_.extend(rows.table(), rows.size()));
    return join(in, keys, index_, rows.table(), output_places());
  }

 private:
  const std::vector<std::size_t> places_ = key_places();
  JoinIndex index_{places_, budget()};
};

// Reads the pattern once, when the first rows come. Its table has the keys, then the outputs.
class HashJoin final : public TableJoin {
 public:
  using TableJoin::TableJoin;

  Status push(const Batch& in) override {
    if (!std::exchange(built_, true)) VARVE_TRY(build());
    return join(in, values_at(in, places_), index_, table_,
                numbers_from(places_.size(), step().outputs.size()));
  }

 private:
  [[nodiscard]] std::vector<std::size_t> variable_places() const {
    std::vector<std::size_t> places = key_places();
    std::erase_if(places, [&](std::size_t place) { return clause().terms[place].is_constant(); });
    return places;
  }

  Status build() {
    Step scan{.method = Method::kSeek, .clause = &clause()};
    for (const std::size_t place : places_)
      scan.outputs.push_back({place, clause().terms[place].var});
    scan.outputs.insert(scan.outputs.end(), step().outputs.begin(), step().outputs.end());
    std::vector<Var> vars;
    vars.reserve(scan.outputs.size());
    for (const Output& output : scan.outputs) vars.push_back(output.var);
    const auto keep = [&](const Batch& batch) { return table_.append(columns_of(batch, vars)); };
    VARVE_TRY(make_pattern_scan({runtime(), plan(), scan, keep})->push(unit_batch(plan())));
    return index_.extend(table_, table_.size());
  }

  const std::vector<std::size_t> places_ = variable_places();
  Table table_{places_.size() + step().outputs.size(), budget()};
  JoinIndex index_{numbers_from(0, places_.size()), budget()};
  bool built_ = false;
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
  std::vector<Row> kept;
  kept.reserve(in.rows);
  for (Row row = 0; row < in.rows; ++row) {
    if ((found[row] == kNoRow) == negated) kept.push_back(row);
  }
  return emit(in, kept);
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
