#include "transfer/import/key_list.h"

#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "model/tuple.h"

namespace varve::transfer::importer {
namespace {

// A list no longer than this stays in memory, and a longer one is read in pieces no longer.
constexpr std::size_t kFewEntries = 4096;

std::uint64_t in_order(ValueView n) { return static_cast<std::uint64_t>(n.word() ^ INT64_MIN); }

Fingerprint hash_bytes(const void* bytes, std::size_t size, std::uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, size, seed);
  return {hash.high64, hash.low64};
}

Fingerprint hash_cell(ValueView cell) {
  if (is_text(cell.type())) {
    return hash_bytes(cell.text().data(), cell.text().size(), raw(cell.type()));
  }
  return {raw(cell.type()), in_order(cell)};
}

Fingerprint fingerprint_of_items(std::span<const ValueView> items) {
  const auto is_long = [](ValueView item) { return item.type() == ValueType::kLong; };
  if (items.size() == 1) return hash_cell(items[0]);
  if (items.size() == 2 && is_long(items[0]) && is_long(items[1])) {
    return {in_order(items[0]), in_order(items[1])};
  }
  Fingerprint all;
  for (const ValueView item : items) all = combined(all, hash_cell(item));
  return all;
}

Result<std::unique_ptr<File>> nameless_file() {
  const char* folder = std::getenv("TMPDIR");
  std::string path = folder != nullptr && *folder != '\0' ? folder : "/tmp";
  path += "/varve-keys-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return fail(Code::kIo, std::generic_category().message(errno), path);
  auto file = posix_file_system().open(path, FileSystem::Mode::kWrite);
  unlink(path.c_str());
  close(descriptor);
  return file;
}

template <typename V>
Result<V> about_spilling(Result<V> result) {
  if (!result)
    result.error().remedy = "set TMPDIR to a folder with room for the keys being checked";
  return result;
}

}  // namespace

Fingerprint fingerprint_of(std::span<const ValueView> values) {
  if (values.size() != 1 || values[0].type() != ValueType::kTuple) {
    return fingerprint_of_items(values);
  }
  const std::vector<Value> items = tuple_items(values[0]);
  return fingerprint_of_items(std::vector<ValueView>(items.begin(), items.end()));
}

Fingerprint combined(Fingerprint a, Fingerprint b) {
  const std::array pair = {a, b};
  return hash_bytes(pair.data(), sizeof pair, 0);
}

RecentKeys::RecentKeys(std::size_t most)
    : slots_(std::bit_floor(std::max<std::size_t>(most, 1)), KeyEntry{.row = kNoRow}) {}

Result<Spill::Extent> Spill::append(std::span<const KeyEntry> entries) {
  if (!file_) {
    VARVE_ASSIGN(file_, about_spilling(nameless_file()));
  }
  const std::string_view bytes(reinterpret_cast<const char*>(entries.data()), entries.size_bytes());
  VARVE_TRY(about_spilling(file_->write(size_ * sizeof(KeyEntry), bytes)));
  size_ += entries.size();
  return Extent{size_ - entries.size(), entries.size()};
}

Status Spill::read(Extent extent, std::vector<KeyEntry>& entries) const {
  const std::size_t size = extent.size * sizeof(KeyEntry);
  VARVE_ASSIGN(const std::string bytes, file_->read(extent.start * sizeof(KeyEntry), size));
  if (bytes.size() != size) return fail(Code::kIo, "a temporary file was cut short");
  entries.resize(extent.size);
  if (size > 0) std::memcpy(entries.data(), bytes.data(), size);
  return {};
}

void KeyList::sort() {
  if (!std::ranges::is_sorted(held_)) std::ranges::sort(held_);
}

void KeyList::spill() {
  if (status_ && !held_.empty()) {
    sort();
    if (const auto extent = spill_->append(held_)) {
      if (runs_.empty() || held_.front() < last_spilled_) runs_.emplace_back();
      runs_.back().push_back(*extent);
      last_spilled_ = held_.back();
    } else {
      status_ = std::unexpected(extent.error());
    }
  }
  held_.clear();
}

Status KeyList::finish() {
  if (runs_.empty() && held_.size() <= kFewEntries) {
    sort();
  } else {
    spill();
  }
  held_ = std::vector(held_);  // shrink_to_fit() need not free anything
  return status_;
}

KeyCursor::KeyCursor(const KeyList& list)
    : spill_(*list.spill_),
      buffer_size_(
          std::clamp<std::size_t>(list.capacity_ / (list.runs_.size() + 1), 16, kFewEntries)) {
  if (!list.held_.empty()) readers_.push_back({.buffer = list.held_});
  for (const KeyList::Run& run : list.runs_) {
    Reader reader{.unread = {run.rbegin(), run.rend()}};
    if (refill(reader)) readers_.push_back(std::move(reader));
  }
  std::make_heap(readers_.begin(), readers_.end());
}

bool KeyCursor::refill(Reader& reader) {
  if (reader.unread.empty() || !status_) return false;
  Spill::Extent& extent = reader.unread.back();
  const std::uint64_t size = std::min<std::uint64_t>(extent.size, buffer_size_);
  status_ = spill_.read({extent.start, size}, reader.buffer);
  reader.at = 0;
  extent = {extent.start + size, extent.size - size};
  if (extent.size == 0) reader.unread.pop_back();
  return status_.has_value();
}

void KeyCursor::next() {
  std::pop_heap(readers_.begin(), readers_.end());
  Reader& reader = readers_.back();
  if (++reader.at == reader.buffer.size() && !refill(reader)) return readers_.pop_back();
  if (readers_.size() > 1) std::push_heap(readers_.begin(), readers_.end());
}

const KeyEntry* KeyCursor::seek(const Fingerprint& key) {
  while (!done() && entry().key < key) next();
  return !done() && entry().key == key ? &entry() : nullptr;
}

Result<std::optional<Repeat>> first_repeat(const KeyList& list) {
  std::optional<Repeat> found;
  std::optional<KeyEntry> first;
  KeyCursor cursor(list);
  for (; !cursor.done(); cursor.next()) {
    const KeyEntry& entry = cursor.entry();
    if (!first || first->key != entry.key) {
      first = entry;
    } else if (entry.row != first->row && (!found || entry.row < found->second)) {
      found = {first->row, entry.row};
    }
  }
  VARVE_TRY(cursor.status());
  return found;
}

}  // namespace varve::transfer::importer
