#include "service/row_requests.h"

#include <fmt/format.h>

#include <algorithm>

#include "edn/syntax.h"
#include "edn/text.h"
#include "model/convert.h"
#include "model/tuple.h"
#include "service/json/coercion.h"
#include "service/json/reader.h"
#include "table/cells.h"
#include "tx/row_edits.h"

namespace varve::service {
namespace {

using edn::Form;
using edn::Kind;

Value tuple_of_cells(std::span<const Value> cells) { return tuple_of_values(cells); }

// From forms to cells, as model/row_batch.h describes them.
struct CellParser {
  const table::TableView& view;
  Notation notation;
  std::size_t max_nesting;

  [[nodiscard]] std::unexpected<Error> unfit(const Form& form, std::string_view fault) const {
    const std::string text = notation == Notation::kJson ? json_excerpt(form) : edn::excerpt(form);
    return fail(Code::kInvalid, fmt::format("{} {}", text, fault));
  }

  [[nodiscard]] Result<std::vector<Value>> parts(std::span<const AttrId> members,
                                                 const Form& form) const {
    if (!form.is_sequence() || form.items().size() != members.size()) {
      return unfit(form, fmt::format("is not an array of a key's {} values", members.size()));
    }
    std::vector<Value> cells;
    for (std::size_t i = 0; i < members.size(); ++i) {
      VARVE_ASSIGN(Value cell, one(*view.schema->attribute(members[i]), form.items()[i]));
      cells.push_back(std::move(cell));
    }
    return cells;
  }

  [[nodiscard]] Result<Value> one(const Attribute& attribute, const Form& form) const {
    if (form.is(Kind::kNil)) return Value();
    if (attribute.refers_to) return one(*view.schema->attribute(*attribute.refers_to), form);
    if (!attribute.tuple_attrs.empty()) {
      VARVE_ASSIGN(const std::vector<Value> cells, parts(attribute.tuple_attrs, form));
      return tuple_of_cells(cells);
    }
    VARVE_ASSIGN(const Form typed,
                 notation == Notation::kEdn
                     ? Result<Form>(form)
                     : Coercion(*view.schema, max_nesting).value(attribute, form));
    Result<Value> value = to_value(typed, attribute.type);
    if (!value && attribute.type == ValueType::kRef) {
      value.error().remedy = "give the entity's id, or name it in a transaction";
    }
    return value;
  }

  [[nodiscard]] Result<Value> cell(std::size_t place, const Form& form) const {
    const Attribute& attribute = *view.attributes[place];
    if (form.is(Kind::kNil)) return Value();
    if (notation == Notation::kJson && holds_json(view.table.columns[place])) {
      return Value(ValueType::kString, json_text(form));
    }
    if (!attribute.many) return one(attribute, form);
    if (!form.is_sequence() && !form.is(Kind::kSet)) return unfit(form, "is not an array");
    std::vector<Value> items;
    for (const Form& item : form.items()) {
      if (item.is(Kind::kNil)) return unfit(form, "has a null among its values");
      VARVE_ASSIGN(Value value, one(attribute, item));
      items.push_back(std::move(value));
    }
    return tuple_of_cells(items);
  }

  [[nodiscard]] Result<std::vector<Value>> key(const Form& form) const {
    if (!view.key->tuple_attrs.empty()) return parts(view.key->tuple_attrs, form);
    VARVE_ASSIGN(Value value, one(*view.key, form));
    return std::vector{std::move(value)};
  }
};

Value whole_key(const table::TableView& view, std::span<const Value> key) {
  return view.key->tuple_attrs.empty() ? key.front() : tuple_of_cells(key);
}

Result<std::size_t> column_for(const table::Table& table, const Form& name) {
  Result<std::size_t> place = table::find_column(table, name.text());
  if (place) return place;
  constexpr std::size_t kMostListed = 40;
  std::vector<std::string_view> names;
  for (const table::TableColumn& column : table.columns) names.push_back(column.name);
  return fail(Code::kInvalid, std::move(place.error().cause), {},
              names.size() > kMostListed ? "see its schema"
                                         : fmt::format("use one of: {}", fmt::join(names, ", ")));
}

}  // namespace

bool holds_json(const table::TableColumn& column) {
  return column.type == ValueType::kString && !column.many &&
         (column.sql_type == "json" || column.sql_type == "jsonb");
}

Result<std::vector<Value>> read_row_key(const table::TableView& view, std::string_view text,
                                        const Limits& limits) {
  const ValueType type = view.table.columns[view.table.key.front()].type;
  const bool is_json =
      view.table.key.size() > 1 || type == ValueType::kTuple || type == ValueType::kBoolean;
  const auto read = [&]() -> Result<std::vector<Value>> {
    if (!edn::is_utf8(text)) return fail(Code::kInvalid, "it is not UTF-8");
    VARVE_ASSIGN(const Form form, is_json ? read_json(text, limits.max_nesting)
                                          : Result<Form>(Form::string(std::string(text))));
    return CellParser{view, Notation::kJson, limits.max_nesting}.key(form);
  };
  Result<std::vector<Value>> key = read();
  if (key) return key;
  key.error().place = "the key";
  if (view.table.key.size() > 1 && key.error().remedy.empty()) {
    key.error().remedy = R"(write a key of several columns as a JSON array, such as [7,"a"])";
  }
  return key;
}

Result<FoundRow> read_row(const table::TableView& view, std::span<const Value> key) {
  const Value whole = whole_key(view, key);
  VARVE_ASSIGN(const auto entity, table::find_row(view.db, *view.schema, *view.key, whole));
  if (!entity) {
    return fail(Code::kNotFound, fmt::format("table {} has no row with the key {}", view.table.name,
                                             excerpt(whole)));
  }
  FoundRow row{*entity};
  const auto read = [&](table::Entities entities, table::Room& room) -> Status {
    const table::CellReader reader{view.db, *view.schema, room};
    VARVE_ASSIGN(row.cells, reader.columns(view.attributes, entities));
    return {};
  };
  VARVE_TRY(table::in_parts(std::span(&row.entity, 1), read));
  return row;
}

Status RowEdits::upsert(const Form& row, Omitted omitted, std::span<const Value> key) {
  const CellParser parser{view_, notation_, limits_.max_nesting};
  const table::Table& table = view_.table;
  if (!row.is(Kind::kMap)) return parser.unfit(row, "is not a row, which is a map by column name");
  Edit edit{.mark = omitted == Omitted::kCleared ? tx::kReplaceRow : ValueView()};
  for (std::size_t i = 0; i < row.items().size(); i += 2) {
    VARVE_ASSIGN(const std::size_t place, column_for(table, row.items()[i]));
    if (edit.cells.contains(place)) return parser.unfit(row, "has a column twice");
    Result<Value> cell = parser.cell(place, row.items()[i + 1]);
    if (!cell) cell.error().place = "column " + table.columns[place].name;
    VARVE_ASSIGN(edit.cells[place], std::move(cell));
  }
  for (std::size_t i = 0; i < table.key.size(); ++i) {
    const std::string& name = table.columns[table.key[i]].name;
    const Value& held =
        edit.cells.emplace(table.key[i], key.empty() ? Value() : key[i]).first->second;
    if (held.view().is_nil()) {
      return fail(Code::kInvalid, fmt::format("the row has no {}, which its key needs", name));
    }
    if (!key.empty() && held.view() != key[i].view()) {
      return fail(Code::kInvalid,
                  fmt::format("the row's {} is {}, but the key says {}", name, excerpt(held),
                              excerpt(key[i])),
                  {}, "to change a key, delete the row and write another");
    }
  }
  edits_.push_back(std::move(edit));
  return {};
}

Status RowEdits::remove(const Form& key) {
  VARVE_ASSIGN(const auto cells, (CellParser{view_, notation_, limits_.max_nesting}.key(key)));
  remove(cells);
  return {};
}

void RowEdits::remove(std::span<const Value> key) {
  Edit& edit = edits_.emplace_back(Edit{.mark = tx::kDeleteRow});
  for (std::size_t i = 0; i < key.size(); ++i) edit.cells[view_.table.key[i]] = key[i];
}

Result<RowBatch> RowEdits::finish() const {
  std::map<std::size_t, Column> columns;
  for (const Edit& edit : edits_) {
    for (const auto& [place, cell] : edit.cells) columns.try_emplace(place);
  }
  if (columns.size() * edits_.size() > limits_.max_transaction_bytes / 2) {
    return fail(Code::kLimit,
                fmt::format("{} rows with {} columns among them are too many for one transaction",
                            edits_.size(), columns.size()),
                {}, "split them, or raise --max-transaction-bytes");
  }
  Column marks;
  bool all_alike = true;
  for (const Edit& edit : edits_) {
    std::string kept((columns.size() + 7) / 8, '\0');
    std::size_t field = 0;
    for (auto& [place, column] : columns) {
      const auto given = edit.cells.find(place);
      if (given == edit.cells.end()) kept[field / 8] |= static_cast<char>(1U << (field % 8));
      column.push_back(given == edit.cells.end() ? ValueView() : given->second.view());
      ++field;
    }
    const bool keeps_some = edit.mark.is_nil() && edit.cells.size() < columns.size();
    marks.push_back(keeps_some ? ValueView(ValueType::kBytes, kept) : edit.mark);
    all_alike = all_alike && !keeps_some && edit.mark.is_nil();
  }
  RowBatch rows;
  for (auto& [place, column] : columns) {
    rows.fields.push_back({view_.table.columns[place].attribute, std::move(column)});
  }
  if (!all_alike) rows.fields.push_back({std::string(tx::kEditField), std::move(marks)});
  return rows;
}

}  // namespace varve::service
