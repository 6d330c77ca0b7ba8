#include "support/simulated_file.h"

#include "base/error.h"

namespace varve::test {

Luck::Luck(Random& random, std::size_t changes) : random_(random) {
  switch (random.next() % 6) {
    case 0:
      break;
    case 1:
      prefix_ = changes;
      break;
    case 2:
      prefix_ = random.next() % (changes + 1);
      break;
    default:
      eighths_ = 1 + (random.next() % 7);
  }
}

bool Luck::next_survives() {
  if (prefix_ == 0) return random_.next() % 8 < eighths_;
  --prefix_;
  return true;
}

void SimulatedFile::write(std::uint64_t offset, std::string_view bytes) {
  if (bytes.empty()) return;
  const std::uint64_t end = offset + bytes.size();
  if (end > visible_.size()) resize(end);
  visible_.replace(offset, bytes.size(), bytes);
  for (std::uint64_t at = offset - (offset % kSectorBytes); at < end; at += kSectorBytes) {
    unsynced_.push_back({.offset = at, .sector = visible_.substr(at, kSectorBytes)});
  }
}

void SimulatedFile::resize(std::uint64_t size) {
  visible_.resize(size);
  unsynced_.push_back({.offset = size});
}

void SimulatedFile::sync() {
  for (const Change& change : unsynced_) store(change);
  unsynced_.clear();
  durable_.resize(visible_.size());
}

void SimulatedFile::fail_sync(Random& random) {
  Luck luck(random, unsynced_.size());
  for (const Change& change : unsynced_) {
    if (luck.next_survives()) store(change);
  }
  unsynced_.clear();
}

void SimulatedFile::lose_power(Random& random) {
  fail_sync(random);
  visible_ = durable_;
}

void SimulatedFile::flip_bit(std::uint64_t bit) {
  const std::uint64_t at = bit / 8;
  VARVE_CHECK(at < visible_.size());
  const auto flip = [&](std::string& bytes, std::uint64_t start) {
    if (at < start || at - start >= bytes.size()) return;
    bytes[at - start] = static_cast<char>(bytes[at - start] ^ (1 << (bit % 8)));
  };
  flip(visible_, 0);
  flip(durable_, 0);
  for (Change& change : unsynced_) flip(change.sector, change.offset);
}

void SimulatedFile::store(const Change& change) {
  const std::uint64_t end = change.offset + change.sector.size();
  if (change.sector.empty() || end > durable_.size()) durable_.resize(end);
  durable_.replace(change.offset, change.sector.size(), change.sector);
}

}  // namespace varve::test
