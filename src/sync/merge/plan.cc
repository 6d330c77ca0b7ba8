#include "sync/merge/plan.h"

#include <absl/hash/hash.h>
#include <fmt/core.h>

#include <algorithm>

namespace varve::sync::merging {

const Value* Cells::find(std::size_t place) const {
  const auto found = std::ranges::lower_bound(entries_, place, {}, &Entry::first);
  return found != entries_.end() && found->first == place ? &found->second : nullptr;
}

ValueView Cells::get(std::size_t place) const {
  const Value* cell = find(place);
  return cell != nullptr ? cell->view() : ValueView();
}

void Cells::set(std::size_t place, Value cell) {
  const auto found = std::ranges::lower_bound(entries_, place, {}, &Entry::first);
  if (found != entries_.end() && found->first == place) {
    found->second = std::move(cell);
  } else {
    entries_.emplace(found, place, std::move(cell));
  }
}

bool BoundOp::modifies(std::size_t value) const {
  if (op->kind() == v1::Upload::Op::INSERT) return true;
  if (op->kind() != v1::Upload::Op::UPDATE) return false;
  return !op->has_old_row() || value_at(op->row(), value) != value_at(op->old_row(), value);
}

Plan::Plan(const Stage& stage, const v1::Upload& upload, const Device& device, Millis instant,
           const Limits& limits)
    : stage(stage),
      upload(upload),
      device(device),
      instant(instant),
      limits(limits),
      room(4 * limits.max_transaction_bytes),
      write_rules_(stage.layout->tables.size()),
      read_rules_(stage.layout->tables.size()) {}

std::size_t Plan::KeyHash::operator()(const Key& key) const {
  // Seeded, since devices choose the keys.
  const ValueView v = key.second;
  return is_text(v.type()) ? absl::HashOf(key.first, v.text()) : absl::HashOf(key.first, v.word());
}

Result<Row*> Plan::row(std::size_t table, ValueView key) {
  if (Row* known = find(table, key)) return known;
  // An op may name few of a table's columns, but the work on its row follows them all.
  constexpr std::size_t kCellsPerRow = 24;
  cells_ += std::max(this->table(table).view.attributes.size(), kCellsPerRow);
  if (cells_ > limits.max_transaction_bytes) return too_large(this->table(table).name);
  Row& row = rows.emplace_back(Row{.table = table, .key = Value(key)});
  by_key_.emplace(Key(table, row.key.view()), &row);
  return &row;
}

Row* Plan::find(std::size_t table, ValueView key) const {
  const auto found = by_key_.find(Key(table, key));
  return found != by_key_.end() ? found->second : nullptr;
}

Result<const where::Filter*> Plan::write_rule(std::size_t table) {
  return resolved(this->table(table).write, write_rules_[table]);
}

Result<const where::Filter*> Plan::read_rule(std::size_t table) {
  return resolved(this->table(table).read, read_rules_[table]);
}

Result<const where::Filter*> Plan::resolved(const std::optional<where::Condition>& rule,
                                            std::optional<where::Filter>& filter) const {
  if (!filter) {
    VARVE_ASSIGN(filter, rule ? rule->resolve(stage.db, device.claims)
                              : Result<where::Filter>(where::Filter::constant(false)));
  }
  return &*filter;
}

std::unexpected<Error> Plan::refuse(Reason code, std::string_view table, std::string reason) {
  fault = Fault{code, std::string(table), reason};
  return fail(Code::kConflict, std::move(reason));
}

std::unexpected<Error> Plan::refuse(Reason code, const Row& row, std::string reason) {
  return refuse(code, table(row.table).name, std::move(reason));
}

std::unexpected<Error> Plan::too_large(std::string_view table) {
  return refuse(Reason::kLimit, table,
                "the transaction is larger than the server allows (--max-transaction-bytes); "
                "write fewer rows at a time");
}

std::string Plan::name_column(const Row& row, std::size_t place) const {
  const std::vector<DeviceColumn>& columns = table(row.table).columns;
  const auto listed = std::ranges::find(columns, std::optional(place), &DeviceColumn::place);
  return listed != columns.end() ? fmt::format("column {}", listed->name)
                                 : "a column that is not synced";
}

}  // namespace varve::sync::merging
