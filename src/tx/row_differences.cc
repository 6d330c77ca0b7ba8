#include <fmt/core.h>

#include <map>

#include "model/convert.h"
#include "model/tuple.h"
#include "tx/row_draft.h"

namespace varve::tx {
namespace {

using index::Range;

class Differ {
 public:
  explicit Differ(const RowDraft& draft) : draft_(draft), entities_(draft.holders.entities) {
    for (EntityId& e : entities_) {
      if (e == index::kLeastEntity) e = operations_.add_tempid();
    }
  }

  Result<Operations> run() {
    for (const RowDraft::Field& field : draft_.fields) {
      VARVE_TRY(field.values != nullptr ? compare_one(field) : replace_many(field));
      if (field.values != nullptr) VARVE_TRY(refuse_upserts(*field.attribute, *field.values));
    }
    for (const Attribute* attribute : draft_.columns) {
      if (attribute->tuple_attrs.empty()) continue;
      VARVE_TRY(refuse_upserts(*attribute, draft_.composite(*attribute)));
    }
    return std::move(operations_);
  }

 private:
  Status compare_one(const RowDraft::Field& field) {
    const AttrId a = field.attribute->id;
    index::Cursor cursor = draft_.db.scan(Range::attribute(a));
    for (std::uint32_t row = 0; row < draft_.size; ++row) {
      const EntityId e = entities_[row];
      ValueView stored;
      if (!is_tempid(e)) {
        cursor.seek(Range::values(e, a));
        VARVE_ASSIGN(const index::Slice found, cursor.next());
        if (!found.empty()) stored = found.rows->v[found.begin];
      }
      const ValueView v = (*field.values)[row];
      if (v == stored) continue;
      if (v.is_nil()) {
        operations_.list.push_back({e, a, Value(stored), Action::kRetract, row});
      } else {
        VARVE_TRY(add(row, *field.attribute, (*field.cells)[row], v));
      }
    }
    return {};
  }

  Status replace_many(const RowDraft::Field& field) {
    const Attribute& attribute = *field.attribute;
    Column items;
    std::vector<std::uint32_t> rows;
    for (std::uint32_t row = 0; row < draft_.size; ++row) {
      if (const EntityId e = entities_[row]; !is_tempid(e)) {
        operations_.list.push_back({e, attribute.id, {}, Action::kRetractAll, row});
      }
      const ValueView cell = (*field.cells)[row];
      if (cell.is_nil()) continue;
      if (cell.type() != ValueType::kTuple) {
        return fail(
            Code::kInvalid,
            fmt::format(":{} takes a list of values, not {}", attribute.ident, excerpt(cell)),
            draft_.place(row));
      }
      for (const Value& item : tuple_items(cell)) items.push_back(item);
      rows.resize(items.size(), row);
    }
    VARVE_ASSIGN(const std::optional<Column> stored, stored_form(draft_.db, attribute, items));
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (items[i].is_nil()) continue;
      VARVE_TRY(add(rows[i], attribute, items[i], stored ? (*stored)[i] : items[i]));
    }
    return refuse_upserts(attribute, stored ? *stored : items, rows);
  }

  Status add(std::uint32_t row, const Attribute& attribute, ValueView cell, ValueView v) {
    if (v == kDangling) {
      VARVE_ASSIGN(const EntityId target, find_in_batch(row, attribute, cell));
      v = ValueView::ref(target);
    }
    operations_.list.push_back({entities_[row], attribute.id, Value(v), Action::kAdd, row});
    return {};
  }

  // The new row whose key is `cell`.
  Result<EntityId> find_in_batch(std::size_t row, const Attribute& attribute, ValueView cell) {
    if (attribute.refers_to == draft_.key->id) {
      for (std::size_t i = by_key_.empty() ? 0 : draft_.size; i < draft_.size; ++i) {
        by_key_.emplace((*draft_.keys)[i], entities_[i]);
      }
      Column cells;
      cells.push_back(cell);
      VARVE_ASSIGN(const std::optional<Column> key, stored_form(draft_.db, *draft_.key, cells));
      const auto found = by_key_.find(key ? (*key)[0] : cell);
      if (found != by_key_.end() && found->first != kDangling) return found->second;
    }
    return fail(
        Code::kConflict,
        fmt::format(":{} refers to :{} {}, which no row has", attribute.ident,
                    draft_.db.schema().attribute(*attribute.refers_to)->ident, excerpt(cell)),
        draft_.place(row), "add that row first");
  }

  // Only the key matches rows. A new row must not take over another by a second identity.
  Status refuse_upserts(const Attribute& attribute, const Column& values,
                        std::span<const std::uint32_t> rows = {}) const {
    if (attribute.unique != Uniqueness::kIdentity || &attribute == draft_.key) return {};
    VARVE_ASSIGN(const Holders holders, find_holders(draft_.db, attribute.id, values));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t row = rows.empty() ? i : rows[i];
      if (holders.entities[i] == index::kLeastEntity || !is_tempid(entities_[row])) continue;
      return fail(Code::kConflict,
                  fmt::format(":{} must be unique, but another row has {}", attribute.ident,
                              excerpt(values[i])),
                  draft_.place(row));
    }
    return {};
  }

  const RowDraft& draft_;
  Operations operations_;
  std::vector<EntityId> entities_;  // each row's, or its tempid
  std::map<ValueView, EntityId> by_key_;
};

}  // namespace

Result<Operations> row_differences(const RowDraft& draft) { return Differ(draft).run(); }

Operations row_deletions(const RowDraft& draft) {
  Operations operations;
  for (std::uint32_t row = 0; row < draft.size; ++row) {
    const EntityId e = draft.holders.entities[row];
    for (const Attribute* attribute : draft.columns) {
      if (e == index::kLeastEntity || !attribute->tuple_attrs.empty()) continue;
      operations.list.push_back({e, attribute->id, {}, Action::kRetractAll, row});
    }
  }
  return operations;
}

}  // namespace varve::tx
