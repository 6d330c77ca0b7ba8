#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/file_system.h"
#include "model/value.h"

// Sorted lists of keys of any length, in bounded memory. Every check is a merge of such lists.
namespace varve::transfer::importer {

// Stands for a value, or for several. One or two longs are kept exactly and in order, so that
// ascending keys need no sorting. Anything else is a 128-bit hash.
struct Fingerprint {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  friend auto operator<=>(const Fingerprint&, const Fingerprint&) = default;
};

// A lone tuple has the fingerprint of its items.
Fingerprint fingerprint_of(std::span<const ValueView> values);
Fingerprint combined(Fingerprint a, Fingerprint b);

struct KeyEntry {
  Fingerprint key;
  std::uint64_t row = 0;  // from 0, in the order of a scan

  friend auto operator<=>(const KeyEntry&, const KeyEntry&) = default;
};

// Remembers some of the keys that it has seen.
class RecentKeys {
 public:
  explicit RecentKeys(std::size_t most);

  // An earlier entry with this key. If it knows of none, it gives null and remembers this one.
  const KeyEntry* earlier(const KeyEntry& entry) {
    KeyEntry& slot = slots_[(entry.key.low + entry.key.high * kSpread) & (slots_.size() - 1)];
    if (slot.key == entry.key && slot.row != kNoRow) return &slot;
    slot = entry;
    return nullptr;
  }

 private:
  static constexpr std::uint64_t kSpread = 0x9e37'79b9'7f4a'7c15;
  static constexpr std::uint64_t kNoRow = UINT64_MAX;

  std::vector<KeyEntry> slots_;
};

// A nameless temporary file, made when first needed, that lists share.
class Spill {
 public:
  // Counted in entries.
  struct Extent {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
  };

  Result<Extent> append(std::span<const KeyEntry> entries);
  Status read(Extent extent, std::vector<KeyEntry>& entries) const;

 private:
  std::unique_ptr<File> file_;
  std::uint64_t size_ = 0;
};

class KeyList {
 public:
  // It holds `capacity` entries in memory until finish(), and few afterwards.
  KeyList(Spill& spill, std::size_t capacity) : spill_(&spill), capacity_(capacity) {}

  void add(const KeyEntry& entry) {
    held_.push_back(entry);
    if (held_.size() >= capacity_) spill();
  }
  // Reports any failure to spill. Only then can the list be read.
  Status finish();

 private:
  friend class KeyCursor;
  using Run = std::vector<Spill::Extent>;

  void sort();
  void spill();

  Spill* spill_;
  std::size_t capacity_;
  std::vector<KeyEntry> held_;
  std::vector<Run> runs_;
  KeyEntry last_spilled_;
  Status status_;
};

// Reads a list by key, then by row. A failure to read ends it early, and shows in status().
class KeyCursor {
 public:
  explicit KeyCursor(const KeyList& list);

  [[nodiscard]] bool done() const { return readers_.empty(); }
  [[nodiscard]] const KeyEntry& entry() const { return readers_.front().entry(); }
  void next();
  // Moves on to the first entry with `key`, or gives null. Keys must be sought in order.
  const KeyEntry* seek(const Fingerprint& key);
  [[nodiscard]] Status status() const { return status_; }

 private:
  struct Reader {
    KeyList::Run unread;  // the last comes first
    std::vector<KeyEntry> buffer;
    std::size_t at = 0;

    [[nodiscard]] const KeyEntry& entry() const { return buffer[at]; }
    friend bool operator<(const Reader& a, const Reader& b) { return a.entry() > b.entry(); }
  };

  bool refill(Reader& reader);

  const Spill& spill_;
  std::size_t buffer_size_;
  std::vector<Reader> readers_;  // a heap
  Status status_;
};

// Calls `visit(entry, other)` for each entry of `list`, with the first entry of `others` that has
// its key, or null. Once `others` fails to be read it is always null, and the failure is returned.
template <typename Visit>
Status match_keys(const KeyList& list, const KeyList& others, Visit visit) {
  KeyCursor cursor(list);
  KeyCursor other(others);
  for (; !cursor.done(); cursor.next()) visit(cursor.entry(), other.seek(cursor.entry().key));
  VARVE_TRY(cursor.status());
  return other.status();
}

struct Repeat {
  std::uint64_t first = 0;
  std::uint64_t second = 0;
};

// The earliest row that repeats another's key.
Result<std::optional<Repeat>> first_repeat(const KeyList& list);

}  // namespace varve::transfer::importer
