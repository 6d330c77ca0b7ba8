#include <fmt/core.h>

#include <algorithm>

#include "model/tuple.h"
#include "sync/merge/plan.h"
#include "sync/values.h"

namespace varve::sync::merging {
namespace {

using UploadOp = v1::Upload::Op;

// Checks what can be told of an op without reading any row.
class OpReader {
 public:
  explicit OpReader(Plan& plan)
      : plan_(plan), bound_(static_cast<std::size_t>(plan.upload.tables_size())) {}

  Status read(const UploadOp& op);

 private:
  Result<const Binding*> bind(const v1::Upload::Table& sent);
  Result<Value> key_of(const v1::Upload::Row& row, const Binding& binding);
  Status check_write(const BoundOp& bound, ValueView key);

  Plan& plan_;
  std::vector<const Binding*> bound_;  // by the upload's table
};

Result<const Binding*> OpReader::bind(const v1::Upload::Table& sent) {
  const std::optional<std::size_t> found = plan_.stage.layout->find_table(sent.name());
  if (!found || !plan_.table(*found).enabled) {
    return plan_.refuse(Reason::kTable, sent.name(), "the table is not synced");
  }
  const DeviceTable& table = plan_.table(*found);
  Binding binding{.table = *found};
  absl::flat_hash_map<std::size_t, std::size_t> values;  // by place
  for (const std::string& name : sent.columns()) {
    std::optional<std::size_t> column = table.find_column(name);
    if (column && !table.columns[*column].place) column.reset();
    if (column && !values.emplace(*table.columns[*column].place, binding.columns.size()).second) {
      return plan_.refuse(Reason::kType, table.name, fmt::format("column {} comes twice", name));
    }
    binding.columns.push_back(column);
  }
  for (const std::size_t place : table.view.table.key) {
    const auto value = values.find(place);
    if (value == values.end()) return plan_.refuse(Reason::kKey, table.name, "a row lacks its key");
    binding.key.push_back(value->second);
  }
  return &plan_.bindings.emplace_back(std::move(binding));
}

Result<Value> OpReader::key_of(const v1::Upload::Row& row, const Binding& binding) {
  const DeviceTable& table = plan_.table(binding.table);
  std::vector<Value> parts;
  for (const std::size_t value : binding.key) {
    const DeviceColumn& column = table.columns[*binding.columns[value]];
    const std::optional<std::string_view> bytes = value_at(row, value);
    Value& part = parts.emplace_back();
    if (bytes) {
      VARVE_ASSIGN(part, parse_cell(plan_, binding.table, *column.place, *bytes));
    }
    if (part.view().is_nil()) {
      return plan_.refuse(
          Reason::kKey, table.name,
          fmt::format("column {} is part of the key, and cannot be NULL", column.name));
    }
  }
  return key_of_parts(*table.view.key, std::move(parts));
}

Status OpReader::check_write(const BoundOp& bound, ValueView key) {
  const Binding& binding = *bound.binding;
  const std::string& table = plan_.table(binding.table).name;
  if (bound.op->kind() == UploadOp::UPDATE && bound.op->has_old_row()) {
    VARVE_ASSIGN(const Value old_key, key_of(bound.op->old_row(), binding));
    if (old_key != key) {
      return plan_.refuse(Reason::kKey, table,
                          "a row's key cannot change; delete the row and insert another");
    }
  }
  for (std::size_t value = 0; value < binding.columns.size(); ++value) {
    if (binding.columns[value] || !value_at(bound.op->row(), value) || !bound.modifies(value)) {
      continue;
    }
    return plan_.refuse(Reason::kTable, table, "a column that is not synced was given a value");
  }
  return {};
}

Status OpReader::read(const UploadOp& op) {
  if (op.table() >= bound_.size()) return plan_.refuse(Reason::kTable, "", "a write has no table");
  const v1::Upload::Table& sent = plan_.upload.tables(static_cast<int>(op.table()));
  if (sent.name() == kRefusalsTable) return {};
  const bool has_old = op.kind() == UploadOp::UPDATE && op.has_old_row();
  if (!UploadOp::Kind_IsValid(op.kind()) || !is_whole(op.row(), sent) ||
      (has_old && !is_whole(op.old_row(), sent))) {
    return plan_.refuse(Reason::kType, sent.name(), "a write is malformed");
  }
  if (bound_[op.table()] == nullptr) {
    VARVE_ASSIGN(bound_[op.table()], bind(sent));
  }
  const BoundOp bound{&op, bound_[op.table()]};
  VARVE_ASSIGN(const Value key, key_of(op.row(), *bound.binding));
  const bool writes = op.kind() == UploadOp::INSERT || op.kind() == UploadOp::UPDATE;
  if (writes) VARVE_TRY(check_write(bound, key));

  VARVE_ASSIGN(Row* const row, plan_.row(bound.binding->table, key));
  row->ops.push_back(bound);
  if (op.kind() == UploadOp::COMPENSATION) return {};
  row->edited = true;
  row->written = row->written || writes;
  row->inserted = row->inserted || op.kind() == UploadOp::INSERT;
  row->deleted = !writes;
  return {};
}

// Whether the value is of the type, once an id has become a ref.
bool conform(Value& value, ValueType type) {
  if (type == ValueType::kRef && value.type() == ValueType::kLong) {
    value = Value(ValueView(type, value.view().word()));
  }
  return value.type() == type;
}

}  // namespace

Status read_ops(Plan& plan) {
  OpReader reader(plan);
  for (const UploadOp& op : plan.upload.ops()) {
    Status status = reader.read(op);
    // The user did not write a compensation, so a bad one is no reason to undo what they did.
    if (!status && op.kind() != UploadOp::COMPENSATION) return status;
    plan.fault.reset();
  }
  return {};
}

Result<Value> parse_cell(Plan& plan, std::size_t table, std::size_t place, std::string_view bytes) {
  const table::TableColumn& column = plan.table(table).view.table.columns[place];
  const auto refuse = [&](std::string_view why) {
    return plan.refuse(Reason::kType, plan.table(table).name,
                       fmt::format("column {}: {}", column.name, why));
  };
  // Stored, a number takes more than this, and each value of a many-valued cell three times that.
  constexpr std::size_t kBytesPerValue = 8;
  if (count_wire_values(column, bytes) > plan.limits.max_transaction_bytes / kBytesPerValue) {
    return plan.too_large(plan.table(table).name);
  }
  Result<Value> cell = parse_wire(column, bytes);
  if (!cell) return refuse(cell.error().cause);
  if (cell->view().is_nil()) return cell;
  if (!column.many) {
    if (conform(*cell, column.type)) return cell;
    return refuse(fmt::format("expected a {}", type_name(column.type)));
  }
  if (cell->type() == ValueType::kTuple) {
    std::vector<Value> items = tuple_items(*cell);
    if (std::ranges::all_of(items, [&](Value& item) { return conform(item, column.type); })) {
      return cell_of(items);
    }
  }
  return refuse(fmt::format("expected an array of {} values", type_name(column.type)));
}

}  // namespace varve::sync::merging
