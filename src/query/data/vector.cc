#include "query/data/vector.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "model/decimal.h"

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

Value fixed_value(__int128 digits, int scale) {
  std::array<char, 40> buffer{};
  const char* end = fmt::format_to(buffer.data(), "{}", digits < 0 ? -digits : digits);
  std::string text;
  Decimal::append_stored(text, digits < 0, {buffer.data(), end}, scale);
  return {ValueType::kBigdec, std::move(text)};
}

Vector Vector::repeated(ValueView value, std::size_t rows) {
  Vector out;
  out.push_back(value);
  out.words_.resize(rows, out.words_.front());
  return out;
}

const VectorPtr& Vector::spelled() const {
  if (spelled_) return spelled_;
  Vector out;
  std::string text;
  std::ranges::transform(words_, out.extend(type_, size()).begin(), [&](std::int64_t word) {
    const auto bits = static_cast<std::uint64_t>(word);
    const fmt::format_int digits(word < 0 ? -bits : bits);
    text.clear();
    Decimal::append_stored(text, word < 0, {digits.data(), digits.size()}, scale_);
    return out.keep(text);
  });
  return spelled_ = share(std::move(out));
}

Vector Vector::gather(RowList rows) const {
  Vector out;
  out.type_ = type_;
  out.scale_ = scale_;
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
  out.scale_ = scale_;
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

std::span<std::int64_t> Vector::extend_fixed(int scale, std::size_t count) {
  type_ = ValueType::kBigdec;
  scale_ = static_cast<std::int16_t>(scale);
  spelled_.reset();
  words_.resize(size() + count);
  return std::span(words_).last(count);
}

std::int64_t Vector::keep(std::string_view text) {
  if (!arena_) arena_ = std::make_shared<Arena>();
  return std::bit_cast<std::int64_t>(arena_->add(text));
}

void Vector::note_type(ValueType type, std::size_t count) {
  if (fixed()) *this = Vector(*spelled());
  if (words_.empty()) type_ = type;
  if (all_of(type)) return;
  if (uniform()) types_.assign(size(), type_);
  types_.insert(types_.end(), count, type);
}

}  // namespace varve::query
