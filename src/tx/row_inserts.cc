#include <algorithm>

#include "tx/draft.h"
#include "tx/row_draft.h"

namespace varve::tx {
namespace {

struct Asserted {
  const Attribute* attribute = nullptr;
  const Column* values = nullptr;
};

struct Tally {
  std::size_t datoms = 0;
  std::size_t text_bytes = 0;
};

// Counts the column's datoms. False if the general stages must judge it.
Result<bool> is_plain(const RowDraft& draft, const Asserted& column, const Limits& limits,
                      Tally& tally) {
  const Attribute& attribute = *column.attribute;
  const Column& values = *column.values;
  std::size_t longest = 0;
  for (std::size_t row = 0; row < values.size(); ++row) {
    const ValueView v = values[row];
    if (v.type() == kDangling.type() || (v.is_nil() ? attribute.required : attribute.retired)) {
      return false;
    }
    const std::size_t bytes = is_text(v.type()) ? v.text().size() : 0;
    longest = std::max(longest, bytes);
    tally.text_bytes += bytes;
    tally.datoms += v.is_nil() ? 0 : 1;
  }
  if (longest > limits.max_value_bytes) return false;
  if (attribute.indexed() && longest > limits.max_indexed_value_bytes) return false;
  if (attribute.unique == Uniqueness::kNone || &attribute == draft.key) return true;
  VARVE_ASSIGN(const Holders holders, find_holders(draft.db, attribute.id, values));
  return !holders.any && !holders.repeat;
}

// What the rows assert, in order of attribute: their fields, and the composites of those.
std::vector<Asserted> asserted_columns(const RowDraft& draft, std::deque<Column>& composites) {
  std::vector<Asserted> columns;
  const auto is_given = [&](AttrId a) { return draft.field(a) != nullptr; };
  for (const Attribute& attribute : draft.db.schema().attributes()) {
    if (&attribute == draft.key) {
      columns.push_back({&attribute, draft.keys});
    } else if (const RowDraft::Field* field = draft.field(attribute.id)) {
      columns.push_back({&attribute, field->values});
    } else if (std::ranges::any_of(attribute.tuple_attrs, is_given)) {
      columns.push_back({&attribute, &composites.emplace_back(draft.composite(attribute))});
    }
  }
  return columns;
}

}  // namespace

Result<std::optional<Transaction>> insert_new_rows(const RowDraft& draft, const Limits& limits) {
  if (draft.holders.any) return std::nullopt;
  std::deque<Column> composites;
  const std::vector<Asserted> columns = asserted_columns(draft, composites);
  for (const Attribute* attribute : draft.columns) {
    const bool asserted = std::ranges::count(columns, attribute, &Asserted::attribute) > 0;
    if (attribute->required && !asserted) return std::nullopt;
  }
  Tally tally;
  for (const Asserted& column : columns) {
    if (column.values == nullptr) return std::nullopt;
    VARVE_ASSIGN(const bool plain, is_plain(draft, column, limits, tally));
    if (!plain) return std::nullopt;
  }
  if (tally.datoms * kDatomBytes + tally.text_bytes > limits.max_transaction_bytes) {
    return std::nullopt;
  }

  Transaction transaction{.t = draft.db.basis() + 1, .next_entity = draft.db.next_entity()};
  Datoms& datoms = transaction.datoms;
  constexpr std::size_t kTransactionsOwn = 2;
  datoms.reserve(tally.datoms + kTransactionsOwn);
  datoms.v.reserve_text(tally.text_bytes);
  for (std::size_t row = 0; row < draft.size; ++row) {
    const EntityId e = entity_id(Partition::kUser, transaction.next_entity++);
    for (const Asserted& column : columns) {
      const ValueView v = (*column.values)[row];
      if (!v.is_nil()) datoms.push_back({e, column.attribute->id, v, transaction.t});
    }
  }
  return transaction;
}

}  // namespace varve::tx
