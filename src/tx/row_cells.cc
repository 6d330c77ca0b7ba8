#include "tx/row_cells.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/convert.h"
#include "model/tuple.h"
#include "tx/draft.h"

namespace varve::tx {
namespace {

using index::Range;

// The rows that have a value, by value and then by row.
std::vector<std::uint32_t> in_value_order(const Column& values) {
  std::vector<std::uint32_t> rows;
  rows.reserve(values.size());
  for (std::uint32_t row = 0; row < values.size(); ++row) {
    const ValueType type = values.type(row);
    if (type != ValueType::kNil && type != kDangling.type()) rows.push_back(row);
  }
  sort_rows_by_value(values, rows);
  return rows;
}

Status check_types(const Attribute& attribute, ValueType type, const Column& cells) {
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (cells.type(row) != type && cells.type(row) != ValueType::kNil) {
      return fail(Code::kInvalid, fmt::format(":{} takes a {}, not {}", attribute.ident,
                                              type_name(type), excerpt(cells[row])));
    }
    if (cells.uniform()) break;
  }
  return {};
}

Result<Column> stored_copy(const Db& db, const Attribute& attribute, Column cells) {
  VARVE_ASSIGN(std::optional<Column> changed, stored_form(db, attribute, cells));
  return changed ? *std::move(changed) : std::move(cells);
}

Result<Column> stored_ids(const Db& db, const Attribute& attribute, const Column& cells) {
  Column refs;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    const ValueView cell = cells[row];
    const bool is_id = cell.type() == ValueType::kRef || cell.type() == ValueType::kLong;
    if (!cell.is_nil() && !(is_id && is_allocated(db, cell.as_ref()))) {
      return fail(Code::kInvalid,
                  fmt::format(":{} {} is no entity's id", attribute.ident, excerpt(cell)));
    }
    refs.push_back(is_id ? ValueView::ref(cell.as_ref()) : cell);
  }
  return refs;
}

Result<Column> stored_foreign_keys(const Db& db, const Attribute& key, const Column& cells) {
  VARVE_ASSIGN(const std::optional<Column> keys, stored_form(db, key, cells));
  VARVE_ASSIGN(const Holders holders, find_holders(db, key.id, keys ? *keys : cells));
  Column refs;
  refs.reserve(cells.size());
  for (std::size_t row = 0; row < cells.size(); ++row) {
    const EntityId e = holders.entities[row];
    const bool is_nil = cells.type(row) == ValueType::kNil;
    refs.push_back(e != index::kLeastEntity ? ValueView::ref(e) : is_nil ? ValueView() : kDangling);
  }
  return refs;
}

Result<Column> stored_composites(const Db& db, const Attribute& composite, const Column& cells) {
  VARVE_TRY(check_types(composite, ValueType::kTuple, cells));
  std::vector<Column> members(composite.tuple_attrs.size());
  for (std::size_t row = 0; row < cells.size(); ++row) {
    const std::vector<Value> items =
        cells[row].is_nil() ? std::vector<Value>(members.size()) : tuple_items(cells[row]);
    if (items.size() != members.size()) {
      return fail(Code::kInvalid, fmt::format(":{} takes {} values, not {}", composite.ident,
                                              members.size(), excerpt(cells[row])));
    }
    for (std::size_t i = 0; i < items.size(); ++i) members[i].push_back(items[i]);
  }
  std::vector<const Column*> stored;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const Attribute& member = *db.schema().attribute(composite.tuple_attrs[i]);
    VARVE_ASSIGN(members[i], stored_copy(db, member, std::move(members[i])));
    stored.push_back(&members[i]);
  }
  return zip_tuples(stored, cells.size());
}

}  // namespace

Result<Holders> find_holders(const Db& db, AttrId a, const Column& values) {
  Holders holders = {std::vector(values.size(), index::kLeastEntity)};
  const std::vector<std::uint32_t> rows = in_value_order(values);
  if (rows.empty()) return holders;
  // New keys mostly lie beyond the old ones, and then this is the only lookup.
  index::Cursor cursor = db.scan(Range::between(a, values[rows.front()], values[rows.back()]));
  VARVE_ASSIGN(const index::Slice nearby, cursor.next());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const ValueView value = values[rows[i]];
    if (i > 0 && value == values[rows[i - 1]]) {
      holders.repeat = rows[i];
      holders.entities[rows[i]] = holders.entities[rows[i - 1]];
    } else if (!nearby.empty()) {
      cursor.seek(Range::holders(a, value));
      VARVE_ASSIGN(const index::Slice found, cursor.next());
      if (found.empty()) continue;
      holders.entities[rows[i]] = found.rows->e[found.begin];
      holders.any = true;
    }
  }
  return holders;
}

Column zip_tuples(std::span<const Column* const> members, std::size_t rows) {
  Column tuples;
  tuples.reserve(rows);
  std::vector<ValueView> items(members.size());
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < items.size(); ++i) {
      items[i] = members[i] != nullptr ? (*members[i])[row] : ValueView();
    }
    if (std::ranges::count(items, kDangling.type(), &ValueView::type) > 0) {
      tuples.push_back(kDangling);
    } else {
      tuples.push_back(std::ranges::all_of(items, &ValueView::is_nil) ? Value()
                                                                      : make_tuple_value(items));
    }
  }
  return tuples;
}

Result<std::optional<Column>> stored_form(const Db& db, const Attribute& attribute,
                                          const Column& cells) {
  if (!attribute.tuple_attrs.empty()) return stored_composites(db, attribute, cells);
  if (attribute.refers_to) {
    return stored_foreign_keys(db, *db.schema().attribute(*attribute.refers_to), cells);
  }
  if (attribute.type == ValueType::kRef) return stored_ids(db, attribute, cells);
  VARVE_TRY(check_types(attribute, attribute.type, cells));
  return std::nullopt;
}

}  // namespace varve::tx
