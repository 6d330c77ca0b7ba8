#include "tx/rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "db/resolve.h"
#include "model/convert.h"
#include "tx/row_draft.h"

namespace varve::tx {
namespace {

Status find_table(RowDraft& draft, const Attribute& member) {
  if (!member.row_key) {
    return fail(Code::kInvalid, fmt::format(":{} belongs to no table", member.ident), {},
                "give its namespace an identity attribute");
  }
  draft.key = draft.db.schema().attribute(*member.row_key);
  for (const Attribute& attribute : draft.db.schema().attributes()) {
    if (attribute.row_key == member.row_key) draft.columns.push_back(&attribute);
  }
  return {};
}

Status add_field(RowDraft& draft, const RowBatch::Field& field) {
  VARVE_ASSIGN(const Attribute* attribute,
               resolve_attribute(draft.db.schema(), edn::Form::keyword(field.attribute)));
  if (draft.fields.empty()) VARVE_TRY(find_table(draft, *attribute));
  const char* fault = nullptr;
  if (attribute->row_key != draft.key->id) fault = "belongs to another table";
  if (draft.field(attribute->id) != nullptr) fault = "is given twice";
  if (field.cells.size() != draft.size) fault = "has another number of rows";
  if (!attribute->tuple_attrs.empty()) fault = "is a composite, which its members make";
  if (fault != nullptr) {
    return fail(Code::kInvalid, fmt::format("the column :{} {}", attribute->ident, fault));
  }
  draft.fields.push_back({attribute, &field.cells});
  if (attribute->many) return {};
  VARVE_ASSIGN(std::optional<Column> stored, stored_form(draft.db, *attribute, field.cells));
  draft.fields.back().values =
      stored ? &draft.derived.emplace_back(*std::move(stored)) : &field.cells;
  return {};
}

Status check_key_part(const RowDraft& draft, AttrId a) {
  const RowDraft::Field* part = draft.field(a);
  bool lacking = part == nullptr || part->values == nullptr;
  for (std::size_t row = 0; !lacking && row < draft.size; ++row) {
    lacking = part->cells->type(row) == ValueType::kNil;
  }
  if (!lacking) return {};
  return fail(Code::kInvalid, fmt::format("a row has no :{}, which its key needs",
                                          draft.db.schema().attribute(a)->ident));
}

}  // namespace

const RowDraft::Field* RowDraft::field(AttrId a) const {
  const auto found = std::ranges::find(fields, a, [](const Field& f) { return f.attribute->id; });
  return found == fields.end() ? nullptr : &*found;
}

Column RowDraft::composite(const Attribute& attribute) const {
  std::vector<const Column*> members;
  for (const AttrId member : attribute.tuple_attrs) {
    const Field* given = field(member);
    members.push_back(given != nullptr ? given->values : nullptr);
  }
  return zip_tuples(members, size);
}

std::string RowDraft::place(std::size_t row) const {
  std::vector<std::string> parts;
  for (const AttrId a : key->key_parts()) parts.push_back(excerpt((*field(a)->cells)[row]));
  return fmt::format("{}, the row with key {}", namespace_of(key->ident), fmt::join(parts, ", "));
}

Status match_rows(const RowBatch& rows, RowDraft& draft) {
  draft.size = rows.size();
  for (const RowBatch::Field& field : rows.fields) VARVE_TRY(add_field(draft, field));
  const Attribute& key = *draft.key;
  for (const AttrId a : key.key_parts()) VARVE_TRY(check_key_part(draft, a));
  draft.keys = key.tuple_attrs.empty() ? draft.field(key.id)->values
                                       : &draft.derived.emplace_back(draft.composite(key));
  VARVE_ASSIGN(draft.holders, find_holders(draft.db, key.id, *draft.keys));
  if (!draft.holders.repeat || rows.deletes) return {};
  return fail(Code::kConflict, "it is given twice", draft.place(*draft.holders.repeat));
}

Result<std::optional<Prepared>> prepare_rows(const Db& db, const RowBatch& rows, Millis now,
                                             const Limits& limits) {
  if (std::ranges::all_of(rows.fields, [](const auto& field) { return field.cells.size() == 0; })) {
    return std::nullopt;
  }
  RowDraft draft{db};
  VARVE_TRY(match_rows(rows, draft));
  if (!rows.deletes) {
    VARVE_ASSIGN(std::optional<Transaction> inserts, insert_new_rows(draft, limits));
    if (inserts) {
      const T t = inserts->t;
      inserts->instant = std::max(now, db.instant());
      inserts->datoms.push_back(
          {tx_entity(t), builtin::kTxInstant, ValueView::instant(inserts->instant), t});
      return Prepared{*std::move(inserts)};
    }
  }
  VARVE_ASSIGN(Operations operations, rows.deletes ? row_deletions(draft) : row_differences(draft));
  operations.locate = [&](Error& refusal, std::uint32_t row) { refusal.place = draft.place(row); };
  VARVE_ASSIGN(Prepared prepared, prepare(db, std::move(operations), now, limits));
  if (prepared.transaction.datoms.size() == 1) return std::nullopt;  // only its instant
  return prepared;
}

}  // namespace varve::tx
