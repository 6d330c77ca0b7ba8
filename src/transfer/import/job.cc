#include "transfer/import/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "edn/text.h"
#include "model/convert.h"
#include "model/tuple.h"
#include "transfer/files/names.h"
#include "transfer/import/foreign_cell.h"

namespace varve::transfer::importer {
namespace {

using Origin = ColumnPlan::Origin;

std::string one_or_list(const std::vector<std::string>& items) {
  return items.size() == 1 ? items[0] : fmt::format("({})", fmt::join(items, ", "));
}

Column row_numbers(std::uint64_t first, std::size_t count) {
  std::vector<std::int64_t> words(count);
  std::iota(words.begin(), words.end(), static_cast<std::int64_t>(first) + 1);
  return {ValueType::kLong, {}, std::move(words), {}};
}

// As in SQL, a row that lacks any part of a reference refers to nothing.
Column tuples_of(const SourceRows& rows, const Places& parts) {
  Column tuples;
  std::vector<ValueView> items(parts.size());
  for (std::size_t row = 0; row < rows.lines.size(); ++row) {
    for (std::size_t i = 0; i < parts.size(); ++i) items[i] = rows.columns[parts[i]][row];
    const bool whole = std::ranges::none_of(items, &ValueView::is_nil);
    tuples.push_back(whole ? make_tuple_value(items) : Value());
  }
  return tuples;
}

// A file spells a date or a uuid within a tuple as a string. What does not convert stays as it is,
// and so refers to no row.
Value retyped(ValueView value, const KeyShape& shape) {
  if (value.type() == ValueType::kTuple) {
    std::vector<Value> items = tuple_items(value);
    for (std::size_t i = 0; i < std::min(items.size(), shape.parts.size()); ++i) {
      items[i] = retyped(items[i], shape.parts[i]);
    }
    return tuple_of_values(items);
  }
  if (value.is_nil() || value.type() == shape.type) return Value(value);
  const edn::Form form = to_form(value);
  const edn::Form& spelt = form.is(edn::Kind::kTagged) ? form.inner() : form;
  const std::string text = spelt.is(edn::Kind::kString) ? spelt.text() : edn::print(spelt);
  Column converted;
  const Fit fit = read_cell({.kind = ForeignCell::Kind::kLiteral, .bytes = text},
                            {.type = {shape.type}}, converted);
  return Value(fit == Fit::kExact ? converted[0] : value);
}

void retype_tuples(Column& cells, const KeyShape& shape) {
  Column converted;
  for (std::size_t row = 0; row < cells.size(); ++row)
    converted.push_back(retyped(cells[row], shape));
  cells = std::move(converted);
}

Status scan_source(const TablePlan& plan, const Places& columns, const Job::Visitor& visit) {
  Places asked;
  std::vector<Places> parts;  // for each of `columns`, in `asked`
  for (const std::size_t column : columns) {
    parts.emplace_back();
    for (const std::size_t from : plan.columns[column].from) {
      parts.back().push_back(include(asked, from));
    }
  }
  std::vector<Column> cells(columns.size());
  std::uint64_t first = 0;
  return plan.source->scan(asked, [&](SourceRows& rows) -> Status {
    const std::size_t size = rows.lines.size();
    const auto origin = [&](std::size_t i) { return plan.columns[columns[i]].origin; };
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (origin(i) == Origin::kRowNumber) cells[i] = row_numbers(first, size);
      if (origin(i) == Origin::kTuple) cells[i] = tuples_of(rows, parts[i]);
      if (const auto& shape = plan.columns[columns[i]].shape)
        retype_tuples(rows.columns[parts[i][0]], *shape);
    }
    // Swapping twice lends the cells, and leaves the source its buffers.
    const auto swap_copied = [&] {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        if (origin(i) == Origin::kCopied) std::swap(cells[i], rows.columns[parts[i][0]]);
      }
    };
    swap_copied();
    const Status status = visit({cells, rows.lines, std::exchange(first, first + size), size});
    swap_copied();
    return status;
  });
}

Status scan_stored(Destination& destination, const TablePlan& plan, const Places& columns,
                   const Job::Visitor& visit) {
  std::vector<std::string> names;
  for (const std::size_t column : columns) names.push_back(plan.table.columns[column].name);
  std::vector<Column> cells(columns.size());
  std::uint64_t first = 0;
  return destination.read(plan.table.name, names, [&](const RowBatch& rows) {
    const std::size_t size = rows.size();
    for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = rows.fields[i].cells;
    return visit({cells, {}, std::exchange(first, first + size), size});
  });
}

}  // namespace

void RowSet::add(std::uint64_t row) {
  if (row >= bits_.size()) bits_.resize(std::max(row + 1, 2 * bits_.size()));
  if (!bits_[row]) ++size_;
  bits_[row] = true;
}

bool TablePlan::in_key(std::size_t column) const {
  return std::ranges::count(table.key, column) != 0;
}

const table::TableColumn* TablePlan::before(std::size_t column) const {
  return stored && column < stored->columns.size() ? &stored->columns[column] : nullptr;
}

bool TablePlan::can_be_empty(std::size_t column) const {
  const table::TableColumn* old = before(column);
  return !in_key(column) && (old == nullptr || !old->required || columns[column].declared_required);
}

std::string TablePlan::names(const Places& places) const {
  std::vector<std::string> all;
  for (const std::size_t column : places) all.push_back(table.columns[column].name);
  return one_or_list(all);
}

std::string TablePlan::place(std::uint64_t line, std::size_t column) const {
  const Places& from = columns[column].from;
  return source->place(line, from.empty() ? 0 : from[0]);
}

TablePlan* Job::find(std::string_view name) {
  auto found = std::ranges::find_if(tables, [&](auto& plan) { return plan.table.name == name; });
  if (found == tables.end()) {
    found = std::ranges::find(tables, snake_case(name),
                              [](const TablePlan& plan) { return snake_case(plan.table.name); });
  }
  return found == tables.end() ? nullptr : &*found;
}

Status Job::scan(const TablePlan& plan, Side side, const Places& columns,
                 const Visitor& visit) const {
  const std::string label = fmt::format("{} {}", stage, plan.table.name);
  const std::uint64_t total = side == Side::kSource ? plan.rows() : plan.stored_rows;
  const Visitor with_progress = [&](const Chunk& chunk) -> Status {
    const double done = total == 0 ? 0 : static_cast<double>(chunk.first) / total;
    if (options.progress) VARVE_TRY(options.progress(label, done));
    return visit(chunk);
  };
  return side == Side::kSource ? scan_source(plan, columns, with_progress)
                               : scan_stored(destination, plan, columns, with_progress);
}

Result<ShownRow> Job::show(const TablePlan& plan, Side side, const Places& columns,
                           std::uint64_t row) const {
  std::optional<ShownRow> shown;
  const Status status = scan(plan, side, columns, [&](const Chunk& chunk) -> Status {
    const std::uint64_t at = row - chunk.first;
    if (at >= chunk.size) return {};
    std::vector<std::string> values;
    for (const Column& cells : chunk.cells) values.push_back(excerpt(cells[at]));
    shown = {.values = one_or_list(values)};
    if (side == Side::kSource) shown->place = plan.place(chunk.lines[at], columns[0]);
    return fail(Code::kCancelled, {});
  });
  if (shown) return *std::move(shown);
  VARVE_TRY(status);
  return fail(Code::kConflict, "its rows changed while they were being checked", plan.table.name,
              "import again");
}

std::size_t Job::list_capacity(std::size_t lists) const {
  // Longer runs would sort outside the processor's cache.
  constexpr std::size_t kLongestRun = 1 << 18;
  return std::clamp<std::size_t>(options.sort_bytes / sizeof(KeyEntry) / lists, 1, kLongestRun);
}

bool Job::fits_a_batch(const TablePlan& plan, std::uint64_t rows) const {
  return rows * plan.columns.size() * kWireDatomBytes <= options.batch_bytes;
}

Result<KeyList> Job::list(const TablePlan& plan, Side side, const Places& columns) {
  KeyList keys(spill, list_capacity(1));
  const Places all = first_places(columns.size());
  VARVE_TRY(scan(plan, side, columns, [&](const Chunk& chunk) {
    for_each_key(chunk, all, plan.table.columns[columns[0]].many,
                 [&](const KeyEntry& entry) { keys.add(entry); });
    return Status();
  }));
  VARVE_TRY(keys.finish());
  return keys;
}

Status Job::need_stored_keys(TablePlan& plan) {
  if (plan.stored_keys) return {};
  KeyList keys(spill, list_capacity(1));
  const Places all = first_places(plan.table.key.size());
  std::uint64_t rows = 0;
  const auto add = [&](const Chunk& chunk) {
    for_each_key(chunk, all, false, [&](const KeyEntry& entry) { keys.add(entry); });
    rows += chunk.size;
    return Status();
  };
  if (plan.stored) VARVE_TRY(scan(plan, Side::kStored, plan.table.key, add));
  VARVE_TRY(keys.finish());
  plan.stored_keys = std::move(keys);
  plan.stored_rows = rows;
  return {};
}

Places first_places(std::size_t count) {
  Places places(count);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

std::size_t include(Places& places, std::size_t place) {
  const auto at = static_cast<std::size_t>(std::ranges::find(places, place) - places.begin());
  if (at == places.size()) places.push_back(place);
  return at;
}

std::vector<Fingerprint> item_fingerprints(ValueView tuple) {
  std::vector<Fingerprint> keys;
  for (const ValueView item : tuple_items(tuple)) keys.push_back(fingerprint_of({&item, 1}));
  return keys;
}

}  // namespace varve::transfer::importer
