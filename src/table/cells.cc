#include "table/cells.h"

#include <fmt/core.h>

#include <algorithm>

#include "db/entity_scan.h"
#include "model/tuple.h"

namespace varve::table {
namespace {

constexpr std::size_t kBlockBytes = 32 * kMiB;
constexpr std::size_t kMaxRowBytes = kGiB;

// Values, and the place of each one's entity, in order of place.
struct Found {
  Column values;
  std::vector<std::uint32_t> places;
};

Result<Found> find_values(const CellReader& reader, const Attribute& attribute, Entities entities) {
  Found found;
  found.values.reserve(entities.size());
  found.places.reserve(entities.size());
  VARVE_TRY(scan_values(reader.db, attribute.id, entities, [&](std::size_t place, ValueView value) {
    // Before a change of cardinality there may have been several.
    if (!attribute.many && !found.places.empty() && found.places.back() == place) return Status();
    found.values.push_back(value);
    found.places.push_back(static_cast<std::uint32_t>(place));
    return reader.room.take(value);
  }));
  return found;
}

Result<Column> keys_of_targets(const CellReader& reader, const Attribute& key, const Column& refs) {
  std::vector<EntityId> targets(refs.size());
  for (std::size_t row = 0; row < refs.size(); ++row) targets[row] = refs[row].as_ref();
  const Sorted sorted(targets);
  VARVE_ASSIGN(const Column keys, reader.cells(key, sorted.entities));
  Column shown;
  shown.reserve(refs.size());
  for (const std::uint32_t place : sorted.places) {
    VARVE_TRY(reader.room.take(keys[place]));
    shown.push_back(keys[place]);
  }
  return shown;
}

// One cell for each of `count` entities.
Column to_cells(Found found, std::size_t count, bool many) {
  if (!many && found.places.size() == count) return std::move(found.values);
  Column cells;
  cells.reserve(count);
  std::vector<ValueView> items;
  for (std::size_t place = 0, next = 0; place < count; ++place) {
    items.clear();
    for (; next < found.places.size() && found.places[next] == place; ++next) {
      if (!found.values[next].is_nil()) items.push_back(found.values[next]);
    }
    if (many && !items.empty()) {
      std::ranges::sort(items, std::less<>());
      cells.push_back(make_tuple_value(items));
    } else {
      cells.push_back(items.empty() ? ValueView() : items[0]);
    }
  }
  return cells;
}

// Puts the keys referred to in the place of the refs in a composite's values.
Status show_members(const CellReader& reader, const Attribute& composite, Entities entities,
                    Found& found) {
  std::vector<Column> members;
  for (const AttrId member : composite.tuple_attrs) {
    VARVE_ASSIGN(members.emplace_back(), reader.cells(*reader.schema.attribute(member), entities));
  }
  found.values.clear();
  std::vector<ValueView> items(members.size());
  for (const std::uint32_t place : found.places) {
    for (std::size_t i = 0; i < members.size(); ++i) items[i] = members[i][place];
    found.values.push_back(make_tuple_value(items));
  }
  return {};
}

// The value that is stored for a cell of a key's part; nothing if it refers to no row.
Result<std::optional<Value>> stored_part(const Db& db, const Schema& schema, const Attribute& part,
                                         ValueView cell) {
  if (!part.refers_to || cell.is_nil()) return Value(cell);
  VARVE_ASSIGN(const auto target, find_row(db, schema, *schema.attribute(*part.refers_to), cell));
  return target ? std::optional(Value(ValueView::ref(*target))) : std::nullopt;
}

}  // namespace

Status Room::exceed() {
  exceeded_ = true;
  return fail(Code::kLimit, fmt::format("a row takes more than {} bytes", kMaxRowBytes), {},
              "read fewer of its columns, or query its values");
}

Status in_parts(std::span<const EntityId> entities,
                const std::function<Status(std::span<const EntityId>, Room&)>& attempt) {
  std::size_t most = kBlockRows;
  while (!entities.empty()) {
    const auto part = entities.first(std::min(most, entities.size()));
    Room room(part.size() == 1 ? kMaxRowBytes : kBlockBytes);
    Status status = attempt(part, room);
    if (room.exceeded() && part.size() > 1) {
      most = part.size() / 2;
      continue;
    }
    VARVE_TRY(std::move(status));
    entities = entities.subspan(part.size());
  }
  return {};
}

Sorted::Sorted(std::span<const EntityId> given) : places(given.size()) {
  std::vector<std::pair<EntityId, std::uint32_t>> order(given.size());
  for (std::uint32_t i = 0; i < given.size(); ++i) order[i] = {given[i], i};
  if (!std::ranges::is_sorted(given)) std::ranges::sort(order);
  for (const auto& [e, i] : order) {
    if (entities.empty() || entities.back() != e) entities.push_back(e);
    places[i] = static_cast<std::uint32_t>(entities.size() - 1);
  }
}

Result<Column> CellReader::cells(const Attribute& attribute, Entities entities) const {
  VARVE_ASSIGN(Found found, find_values(*this, attribute, entities));
  if (attribute.refers_to) {
    const Attribute& key = *schema.attribute(*attribute.refers_to);
    VARVE_ASSIGN(found.values, keys_of_targets(*this, key, found.values));
  } else if (has_foreign_part(schema, attribute)) {
    VARVE_TRY(show_members(*this, attribute, entities, found));
  }
  return to_cells(std::move(found), entities.size(), attribute.many);
}

Result<std::vector<Column>> CellReader::columns(std::span<const Attribute* const> attributes,
                                                Entities entities) const {
  std::vector<Column> all;
  for (const Attribute* attribute : attributes) {
    VARVE_ASSIGN(all.emplace_back(), cells(*attribute, entities));
  }
  return all;
}

bool has_foreign_part(const Schema& schema, const Attribute& key) {
  return std::ranges::any_of(
      key.key_parts(), [&](AttrId part) { return schema.attribute(part)->refers_to.has_value(); });
}

Result<std::optional<EntityId>> find_row(const Db& db, const Schema& schema, const Attribute& key,
                                         ValueView cell) {
  if (!has_foreign_part(schema, key)) return db.holder(key.id, cell);
  std::vector<Value> parts = key.tuple_attrs.empty() ? std::vector{Value(cell)} : tuple_items(cell);
  if (parts.size() != key.key_parts().size()) return std::nullopt;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Attribute& part = *schema.attribute(key.key_parts()[i]);
    VARVE_ASSIGN(std::optional<Value> stored, stored_part(db, schema, part, parts[i]));
    if (!stored) return std::nullopt;
    parts[i] = *std::move(stored);
  }
  if (key.tuple_attrs.empty()) return db.holder(key.id, parts[0]);
  return db.holder(key.id, tuple_of_values(parts));
}

}  // namespace varve::table
