#include "query/data/vector.h"

#include <algorithm>

namespace varve::query {

const char* Arena::add(std::string_view text) {
  constexpr std::size_t kSmallestChunk = 256;
  constexpr std::size_t kLargestChunk = std::size_t{64} << 10;
  const auto size = static_cast<std::uint32_t>(text.size());
  const std::size_t needed = sizeof size + size;
  if (chunks_.empty() || chunks_.back().size() - used_ < needed) {
    chunks_.emplace_back(std::max(needed, std::clamp(bytes_, kSmallestChunk, kLargestChunk)));
    bytes_ += chunks_.back().size();
    used_ = 0;
  }
  char* address = chunks_.back().data() + used_;
  std::memcpy(address, &size, sizeof size);
  std::ranges::copy(text, address + sizeof size);
  used_ += needed;
  return address;
}

Vector Vector::repeated(ValueView value, std::size_t rows) {
  Vector out;
  out.push_back(value);
  out.words_.resize(rows, out.words_.front());
  return out;
}

Vector Vector::gather(RowList rows) const {
  Vector out;
  out.type_ = type_;
  out.arena_ = arena_;
  out.words_.resize(rows.size());
  std::ranges::transform(rows, out.words_.begin(), [&](Row row) { return words_[row]; });
  if (!uniform()) {
    out.types_.resize(rows.size());
    std::ranges::transform(rows, out.types_.begin(), [&](Row row) { return types_[row]; });
  }
  return out;
}

Vector Vector::slice(std::size_t begin, std::size_t end) const {
  Vector out;
  out.type_ = type_;
  out.arena_ = arena_;
  out.words_.assign(words_.data() + begin, words_.data() + end);
  if (!uniform()) out.types_.assign(types_.data() + begin, types_.data() + end);
  return out;
}

std::span<std::int64_t> Vector::extend(ValueType type, std::size_t count) {
  if (count == 0) return {};
  note_type(type, count);
  words_.resize(size() + count);
  return std::span(words_).last(count);
}

std::int64_t Vector::keep(std::string_view text) {
  if (!arena_) arena_ = std::make_shared<Arena>();
  return std::bit_cast<std::int64_t>(arena_->add(text));
}

void Vector::note_type(ValueType type, std::size_t count) {
  if (words_.empty()) type_ = type;
  if (all_of(type)) return;
  if (uniform()) types_.assign(size(), type_);
  types_.insert(types_.end(), count, type);
}

}  // namespace varve::query
