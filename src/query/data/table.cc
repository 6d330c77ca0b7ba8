#include "query/data/table.h"

#include <algorithm>

#include "query/data/repeats.h"

namespace varve::query {
namespace {

std::uint64_t mix_in(std::uint64_t hash, std::uint64_t word) {
  const auto product = static_cast<__uint128_t>(hash ^ word) * 0x9e37'79b9'7f4a'7c15;
  return static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product);
}

std::vector<std::uint64_t> hash_rows(const Columns& rows) {
  std::vector<std::uint64_t> hashes(rows.rows, 0x243f'6a88'85a3'08d3);
  for (const VectorPtr& column : rows.vectors) {
    const auto words = column->words();
    const bool plain = column->plain();
    for (std::size_t row = 0; row < hashes.size(); ++row) {
      const bool text = !plain && is_text(column->type(row));
      hashes[row] = mix_in(hashes[row], text ? hash_value((*column)[row]) : words[row]);
    }
  }
  return hashes;
}

// From an answer for each of the first rows, one for every row.
std::vector<Row> for_every_row(Repeats repeats, RowList answers) {
  for (Row& place : repeats.places) place = answers[place];
  return std::move(repeats.places);
}

}  // namespace

Columns Columns::gather(RowList places) const {
  Columns out{places.size()};
  out.vectors.reserve(vectors.size());
  for (const VectorPtr& column : vectors) out.vectors.push_back(share(column->gather(places)));
  return out;
}

Columns Table::read(std::size_t begin, std::size_t end) const {
  end = std::min({end, size_, begin + kBatchRows});
  Columns out{end - begin};
  for (const Vector& column : columns_) out.vectors.push_back(share(column.slice(begin, end)));
  return out;
}

Columns Table::gather(RowList rows) const {
  Columns out{rows.size()};
  for (const Vector& column : columns_) out.vectors.push_back(share(column.gather(rows)));
  return out;
}

Status Table::admit(std::size_t rows, std::size_t bytes) {
  constexpr std::size_t kMostRows = std::size_t{1} << 30;
  if (size_ + rows > kMostRows) {
    return fail(Code::kLimit, "the query needs to hold more than 2^30 rows", {}, "narrow it");
  }
  VARVE_TRY(charge_.add(bytes));
  size_ += rows;
  return {};
}

Status Table::append(const Columns& rows) {
  std::size_t bytes = 0;
  for (const VectorPtr& column : rows.vectors) {
    if (column->plain()) {
      bytes += rows.rows * weight_of({});
      continue;
    }
    for (std::size_t row = 0; row < rows.rows; ++row) bytes += weight_of((*column)[row]);
  }
  VARVE_TRY(admit(rows.rows, bytes));
  for (std::size_t i = 0; i < width(); ++i) {
    const Vector& from = *rows.vectors[i];
    if (from.plain()) {
      std::ranges::copy(from.words(), columns_[i].extend(from.type(0), rows.rows).begin());
    } else {
      for (std::size_t row = 0; row < rows.rows; ++row) columns_[i].push_back(from[row]);
    }
  }
  return {};
}

Status Table::append(const Columns& rows, std::size_t row) {
  std::size_t bytes = 0;
  for (const VectorPtr& column : rows.vectors) bytes += weight_of((*column)[row]);
  VARVE_TRY(admit(1, bytes));
  for (std::size_t i = 0; i < width(); ++i) columns_[i].push_back((*rows.vectors[i])[row]);
  return {};
}

// Looks up a batch's rows.
class RowSet::Probe {
 public:
  Probe(const RowSet& set, const Columns& rows) : set_(set), rows_(rows), hashes_(hash_rows(rows)) {
    for (std::size_t i = 0; i < rows.vectors.size(); ++i) {
      const Vector& column = *rows.vectors[i];
      plain_ &= column.plain() && (set.size() == 0 || set.table_[i].all_of(column.type(0)));
    }
  }

  [[nodiscard]] std::uint32_t hash(std::size_t row) const {
    return static_cast<std::uint32_t>(hashes_[row]);
  }

  // The slot that holds the row, or the empty one where it belongs.
  [[nodiscard]] std::size_t slot(std::size_t row) const {
    const std::size_t mask = set_.slots_.size() - 1;
    if (mask > kCachedSlots && row + 2 * kLookAhead < rows_.rows) prefetch(row, mask);
    for (std::size_t at = hash(row) & mask;; at = (at + 1) & mask) {
      const Slot slot = set_.slots_[at];
      if (slot.row == kNoRow || (slot.hash == hash(row) && equal(row, slot.row))) return at;
    }
  }

 private:
  static constexpr std::size_t kLookAhead = 8;
  static constexpr std::size_t kCachedSlots = 16384;  // fewer stay in the processor's cache

  // Asks for the slot of a later row, and for the values that a nearer one will be compared with.
  // Unless it is inlined, GCC sees no effect in it and drops the call.
  [[gnu::always_inline]] void prefetch(std::size_t row, std::size_t mask) const {
    __builtin_prefetch(&set_.slots_[hash(row + 2 * kLookAhead) & mask]);
    const Row held = set_.slots_[hash(row + kLookAhead) & mask].row;
    if (held == kNoRow) return;
    for (std::size_t i = 0; i < set_.table_.width(); ++i)
      __builtin_prefetch(&set_.table_[i].words()[held]);
  }

  [[nodiscard]] bool equal(std::size_t row, Row held) const {
    for (std::size_t i = 0; i < rows_.vectors.size(); ++i) {
      const Vector& ours = *rows_.vectors[i];
      const Vector& theirs = set_.table_[i];
      if (plain_ ? ours.words()[row] != theirs.words()[held] : ours[row] != theirs[held]) {
        return false;
      }
    }
    return true;
  }

  const RowSet& set_;
  const Columns& rows_;
  std::vector<std::uint64_t> hashes_;
  bool plain_ = true;
};

Status RowSet::grow() {
  constexpr std::size_t kFewSlots = 32768;
  const std::size_t count =
      std::max<std::size_t>(16, slots_.size() * (slots_.size() < kFewSlots ? 4 : 2));
  VARVE_TRY(charge_.add((count - slots_.size()) * sizeof(Slot)));
  for (const Slot slot : std::exchange(slots_, std::vector<Slot>(count))) {
    if (slot.row == kNoRow) continue;
    std::size_t at = slot.hash & (count - 1);
    while (slots_[at].row != kNoRow) at = (at + 1) & (count - 1);
    slots_[at] = slot;
  }
  return {};
}

Result<std::vector<Row>> RowSet::insert(const Columns& rows) {
  std::optional<Repeats> repeats = find_repeats(rows);
  if (!repeats) return insert_each(rows);
  VARVE_ASSIGN(const std::vector<Row> places, insert_each(rows.gather(repeats->firsts)));
  return for_every_row(*std::move(repeats), places);
}

Result<std::vector<Row>> RowSet::insert_each(const Columns& rows) {
  const Probe probe(*this, rows);
  std::vector<Row> places(rows.rows);
  for (std::size_t row = 0; row < rows.rows; ++row) {
    if (2 * size() >= slots_.size()) VARVE_TRY(grow());
    Slot& slot = slots_[probe.slot(row)];
    if (slot.row == kNoRow) {
      VARVE_TRY(table_.append(rows, row));
      slot = {probe.hash(row), static_cast<Row>(size() - 1)};
    }
    places[row] = slot.row;
  }
  return places;
}

std::vector<Row> RowSet::find(const Columns& rows) const {
  std::optional<Repeats> repeats = find_repeats(rows);
  if (!repeats) return find_each(rows);
  const std::vector<Row> places = find_each(rows.gather(repeats->firsts));
  return for_every_row(*std::move(repeats), places);
}

std::vector<Row> RowSet::find_each(const Columns& rows) const {
  std::vector<Row> places(rows.rows, kNoRow);
  if (size() == 0) return places;
  const Probe probe(*this, rows);
  for (std::size_t row = 0; row < rows.rows; ++row) places[row] = slots_[probe.slot(row)].row;
  return places;
}

JoinIndex::JoinIndex(std::vector<std::size_t> key_columns, Budget& budget)
    : key_columns_(std::move(key_columns)),
      keys_(key_columns_.size(), budget),
      budget_(&budget),
      charge_(budget) {}

Status JoinIndex::extend(const Table& table, std::size_t end) {
  while (next_.size() < end) {
    const std::size_t begin = next_.size();
    Columns keys{std::min(end - begin, kBatchRows)};
    for (const std::size_t column : key_columns_) {
      keys.vectors.push_back(share(table[column].slice(begin, begin + keys.rows)));
    }
    VARVE_TRY(budget_->tick(keys.rows));
    VARVE_ASSIGN(const std::vector<Row> places, keys_.insert(keys));
    VARVE_TRY(
        charge_.add(keys.rows * sizeof(Row) + (keys_.size() - chains_.size()) * sizeof(Chain)));
    for (const Row key : places) {
      const auto row = static_cast<Row>(next_.size());
      next_.push_back(kNoRow);
      if (key == chains_.size()) {
        chains_.push_back({row, row});
      } else {
        next_[std::exchange(chains_[key].last, row)] = row;
      }
    }
  }
  return {};
}

std::vector<Row> JoinIndex::first(const Columns& keys) const {
  std::vector<Row> rows = keys_.find(keys);
  for (Row& row : rows) {
    if (row != kNoRow) row = chains_[row].first;
  }
  return rows;
}

}  // namespace varve::query
