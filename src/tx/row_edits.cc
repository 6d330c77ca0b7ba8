#include "tx/row_edits.h"

#include <algorithm>
#include <set>

#include "model/convert.h"
#include "tx/row_draft.h"
#include "tx/rows.h"

namespace varve::tx {
namespace {

// The rows at these places, without the edits.
RowBatch chosen_rows(const RowBatch& rows, std::span<const std::uint32_t> places, bool deletes) {
  RowBatch chosen{.deletes = deletes};
  for (const RowBatch::Field& field : std::span(rows.fields).first(rows.fields.size() - 1)) {
    chosen.fields.push_back({field.attribute});
    chosen.fields.back().cells.append(field.cells, places);
  }
  return chosen;
}

bool keeps_field(ValueView edit, std::size_t field) {
  if (edit.type() != ValueType::kBytes || field / 8 >= edit.text().size()) return false;
  return (static_cast<unsigned char>(edit.text()[field / 8]) >> (field % 8) & 1U) != 0;
}

// `edits` has a cell for each row of the draft.
Result<Operations> edited_differences(const RowDraft& draft, const Column& edits) {
  VARVE_ASSIGN(Operations operations, row_differences(draft));
  std::erase_if(operations.list, [&](const Operation& operation) {
    const auto field = static_cast<std::size_t>(draft.field(operation.a) - draft.fields.data());
    return keeps_field(edits[operation.origin], field);
  });
  for (std::uint32_t row = 0; row < draft.size; ++row) {
    const EntityId e = draft.holders.entities[row];
    if (edits[row] != kReplaceRow || e == index::kLeastEntity) continue;
    for (const Attribute* column : draft.columns) {
      if (!column->tuple_attrs.empty() || draft.field(column->id) != nullptr) continue;
      operations.list.push_back({e, column->id, {}, Action::kRetractAll, row});
    }
  }
  return operations;
}

Status check_keys_apart(const RowDraft& written, const RowDraft& deleted) {
  std::set<ValueView> keys;
  for (std::size_t row = 0; row < deleted.size; ++row) keys.insert((*deleted.keys)[row]);
  keys.erase(kDangling);
  for (std::size_t row = 0; row < written.size; ++row) {
    if (!keys.contains((*written.keys)[row])) continue;
    return fail(Code::kConflict, "it is both written and deleted", written.place(row));
  }
  return {};
}

}  // namespace

Result<std::optional<Prepared>> prepare_row_edits(const Db& db, const RowBatch& rows, Millis now,
                                                  const Limits& limits) {
  if (rows.fields.size() < 2 || rows.fields.back().attribute != kEditField || rows.deletes) {
    return prepare_rows(db, rows, now, limits);
  }
  const Column& edits = rows.fields.back().cells;
  std::vector<std::uint32_t> to_write;
  std::vector<std::uint32_t> to_delete;
  for (std::uint32_t row = 0; row < edits.size(); ++row) {
    const ValueView edit = edits[row];
    if (edit == kDeleteRow) {
      to_delete.push_back(row);
    } else if (edit == kReplaceRow || edit.is_nil() || edit.type() == ValueType::kBytes) {
      to_write.push_back(row);
    } else {
      return fail(Code::kInvalid, excerpt(edit) + " is not an edit of a row", {},
                  "use nil, bytes, :replace or :delete");
    }
  }

  const RowBatch writes = chosen_rows(rows, to_write, false);
  const RowBatch deletes = chosen_rows(rows, to_delete, true);
  RowDraft written{db};
  RowDraft deleted{db};
  Operations operations;
  if (!to_write.empty()) {
    Column their_edits;
    their_edits.append(edits, to_write);
    VARVE_TRY(match_rows(writes, written));
    VARVE_ASSIGN(operations, edited_differences(written, their_edits));
  }
  if (!to_delete.empty()) {
    VARVE_TRY(match_rows(deletes, deleted));
    VARVE_TRY(check_keys_apart(written, deleted));
    Operations deletions = row_deletions(deleted);
    for (Operation& deletion : deletions.list) {
      deletion.origin += static_cast<std::uint32_t>(written.size);
      operations.list.push_back(std::move(deletion));
    }
  }
  operations.locate = [&](Error& refusal, std::uint32_t row) {
    refusal.place = row < written.size ? written.place(row) : deleted.place(row - written.size);
  };
  VARVE_ASSIGN(Prepared prepared, prepare(db, std::move(operations), now, limits));
  if (prepared.transaction.datoms.size() == 1) return std::nullopt;  // only its instant
  return prepared;
}

}  // namespace varve::tx
