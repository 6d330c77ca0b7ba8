#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sync/tags.h"

namespace varve::sync::stored {
class MergeTags;
}

// What merging needs to know of a row, besides its cells.
namespace varve::sync::merging {

// The write that a column has its value from.
struct Winner {
  std::string device;  // empty for the server
  Millis time = 0;     // never after the transaction that stored it

  friend bool operator==(const Winner&, const Winner&) = default;
};

// By time, then by device, with the server last.
bool is_earlier(const Winner& a, const Winner& b);

std::string make_tag(std::string_view origin, Millis time);
// A device's id may have an @ of its own.
std::string_view origin_of_tag(std::string_view tag);
// Whether it is the write's own tag or, for the server, that of a later write to the same row.
bool stands_for(std::string_view tag, const Winner& write);

// Columns are places in DeviceTable::columns.
class RowState {
 public:
  Tags tags;  // in order of arrival

  // Null if nothing has written the column.
  [[nodiscard]] const Winner* winner(std::size_t column) const;
  void set_winner(std::size_t column, const Winner& winner);
  void store(stored::MergeTags& message) const;

 private:
  std::vector<Winner> winners_;
  std::vector<std::uint32_t> won_by_;  // by column: the place in winners_ plus one, or zero
};

enum class Detail : std::uint8_t { kTags, kWinners };

// What uploads stored, overlaid with what other transactions have changed since. `entities` are
// sorted, distinct, and rows of the table in the view of `db`.
Result<std::vector<RowState>> read_states(const Db& db, const DeviceTable& table,
                                          std::span<const EntityId> entities, Detail detail);

}  // namespace varve::sync::merging
