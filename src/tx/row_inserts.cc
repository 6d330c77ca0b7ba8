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
    const std::size_t bytes = v.text_size();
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

// The columns' datoms, row by row. Their texts are copied a column at a time.
Datoms interleave(std::span<const Asserted> columns, std::size_t rows, const Tally& tally,
                  const Transaction& transaction) {
  // For the transaction's own, so that adding them moves nothing.
  constexpr std::size_t kSpareDatoms = 8;
  constexpr std::size_t kSpareBytes = 512;
  const auto sized = [&](auto& items) {
    items.reserve(tally.datoms + kSpareDatoms);
    items.resize(tally.datoms);
    return items.data();
  };
  Datoms datoms;
  std::vector<ValueType> types;
  std::vector<std::int64_t> words;
  std::string heap;
  heap.reserve(tally.text_bytes + kSpareBytes);
  std::vector<std::uint64_t> shifts;  // from a text's word in its column to that in `heap`
  for (const Asserted& column : columns) {
    shifts.push_back(static_cast<std::uint64_t>(Column::text_word(heap.size(), 0)));
    heap += column.values->text(Column::text_word(0, column.values->text_bytes()));
  }
  VARVE_CHECK(heap.size() <= UINT32_MAX);

  EntityId* next_e = sized(datoms.e);
  AttrId* next_a = sized(datoms.a);
  ValueType* next_type = sized(types);
  std::int64_t* next_word = sized(words);
  for (std::size_t row = 0; row < rows; ++row) {
    const EntityId e = entity_id(Partition::kUser, transaction.next_entity + row);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const Column& values = *columns[i].values;
      const ValueType type = values.type(row);
      if (type == ValueType::kNil) continue;
      const auto word = static_cast<std::uint64_t>(values.words()[row]);
      *next_e++ = e;
      *next_a++ = columns[i].attribute->id;
      *next_word++ = static_cast<std::int64_t>(word + (is_text(type) ? shifts[i] : 0));
      *next_type++ = type;
    }
  }
  datoms.stamp.reserve(tally.datoms + kSpareDatoms);
  datoms.stamp.assign(tally.datoms, make_stamp(transaction.t, true));
  datoms.v = Column(ValueType::kNil, std::move(types), std::move(words), std::move(heap));
  return datoms;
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
  transaction.datoms = interleave(columns, draft.size, tally, transaction);
  transaction.next_entity += draft.size;
  return transaction;
}

}  // namespace varve::tx
