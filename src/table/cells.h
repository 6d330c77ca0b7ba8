#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/limits.h"
#include "db/db.h"

// From entities to cells, as model/row_batch.h describes them, and back.
namespace varve::table {

// How many entities are worth reading together.
inline constexpr std::size_t kBlockRows = 16'384;

// Sorted and distinct.
using Entities = std::span<const EntityId>;

// The memory that the cells read together may take.
class Room {
 public:
  explicit Room(std::size_t bytes) : left_(bytes) {}

  Status take(ValueView value) {
    const std::size_t bytes = sizeof(ValueView) + value.text_size();
    if (bytes > left_) [[unlikely]] {
      return exceed();
    }
    left_ -= bytes;
    return {};
  }
  [[nodiscard]] bool exceeded() const { return exceeded_; }

 private:
  Status exceed();

  std::size_t left_;
  bool exceeded_ = false;
};

// Calls `attempt` on consecutive parts of `entities`, in any order. One that runs out of room is
// called again with fewer, so it must read all that it needs before it passes anything on.
Status in_parts(std::span<const EntityId> entities,
                const std::function<Status(std::span<const EntityId>, Room&)>& attempt);

// Entities in any order, made ready for reading.
struct Sorted {
  explicit Sorted(std::span<const EntityId> given);

  std::vector<EntityId> entities;
  std::vector<std::uint32_t> places;  // in `entities`, of each that was given
};

struct CellReader {
  const Db& db;
  const Schema& schema;
  Room& room;

  // A cell for each entity. `attribute` is a column's, or a key.
  [[nodiscard]] Result<Column> cells(const Attribute& attribute, Entities entities) const;
  [[nodiscard]] Result<std::vector<Column>> columns(std::span<const Attribute* const> attributes,
                                                    Entities entities) const;
};

// Whether a key's cells differ from its stored values, because it is or has a foreign key.
bool has_foreign_part(const Schema& schema, const Attribute& key);

// The entity whose key shows as `cell`, which may be of any type and shape.
Result<std::optional<EntityId>> find_row(const Db& db, const Schema& schema, const Attribute& key,
                                         ValueView cell);

}  // namespace varve::table
