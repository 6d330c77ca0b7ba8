#pragma once

#include <span>
#include <vector>

#include "query/data/vector.h"

namespace varve::query {

// An entity and the row of a batch that names it, in a word that sorts by entity.
class EntityKey {
 public:
  static constexpr int kRowBits = 16;
  static_assert(2 * kBatchRows <= 1U << kRowBits);

  EntityKey() = default;
  EntityKey(EntityId e, std::size_t row) : word_(raw(e) << kRowBits | row) {}

  [[nodiscard]] EntityId entity() const { return EntityId{word_ >> kRowBits}; }
  [[nodiscard]] Row row() const { return static_cast<std::uint16_t>(word_); }

  auto operator<=>(const EntityKey&) const = default;

 private:
  std::uint64_t word_ = 0;
};

// The rows of `column` that could be entity ids, sorted.
std::vector<EntityKey> sorted_entities(const Vector& column);

// The same as two arrays. A column that is in order already is not copied, and must outlive this.
class SortedEntities {
 public:
  explicit SortedEntities(const Vector& column);
  SortedEntities(const SortedEntities&) = delete;
  SortedEntities& operator=(const SortedEntities&) = delete;
  ~SortedEntities() = default;

  [[nodiscard]] std::span<const std::int64_t> ids() const { return ids_; }
  // Turns places among the ids into rows of the column.
  void to_rows(std::span<Row> places) const {
    if (rows_.empty()) return;
    for (Row& place : places) place = rows_[place];
  }

 private:
  std::span<const std::int64_t> ids_;
  std::vector<std::int64_t> sorted_;
  std::vector<Row> rows_;
};

// The first place from `from` whose entity is at least `e`. The last of `entities` is.
inline std::size_t advance_to(std::span<const EntityId> entities, std::size_t from, EntityId e) {
  if (entities[from] >= e) return from;
  // Where ids are consecutive, as those of one import are, this guess is exact.
  const std::size_t guess =
      std::min<std::size_t>(from + (raw(e) - raw(entities[from])), entities.size() - 1);
  std::size_t last = guess;
  if (entities[guess] < e) {
    from = guess;
    last = entities.size() - 1;
  } else if (entities[guess - 1] < e) {
    return guess;
  }
  for (std::size_t count = last - from; count > 1; count -= count / 2) {
    from += entities[from + count / 2] < e ? count / 2 : 0;
  }
  return from + 1;
}

}  // namespace varve::query
