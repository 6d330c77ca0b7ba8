#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace varve {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t zigzag(std::int64_t n) {
  return (static_cast<std::uint64_t>(n) << 1) ^ static_cast<std::uint64_t>(n >> 63);
}
constexpr std::int64_t unzigzag(std::uint64_t n) {
  return static_cast<std::int64_t>((n >> 1) ^ (~(n & 1) + 1));
}

inline void put_byte(std::string& out, std::uint8_t byte) {
  out.push_back(static_cast<char>(byte));
}

// Unsigned LEB128.
inline void put_varint(std::string& out, std::uint64_t n) {
  for (; n >= 0x80; n >>= 7) put_byte(out, static_cast<std::uint8_t>(n | 0x80));
  put_byte(out, static_cast<std::uint8_t>(n));
}

inline void put_signed(std::string& out, std::int64_t n) { put_varint(out, zigzag(n)); }

// A varint length, then the bytes.
inline void put_sized(std::string& out, std::string_view bytes) {
  put_varint(out, bytes.size());
  out.append(bytes);
}

template <std::integral Int>
void put_big_endian(std::string& out, Int n) {
  n = std::byteswap(n);
  out.append(reinterpret_cast<const char*>(&n), sizeof n);
}

// Reads what the put_ functions write, from bytes that may be hostile. A read past the end gives
// zero or empty and clears ok() for good, so a decoder may check once, after its last read.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool ok() const { return ok_; }
  // Whether every byte was read, and no more.
  [[nodiscard]] bool finished() const { return ok_ && rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  void reject() {
    ok_ = false;
    rest_ = {};
  }

  std::string_view bytes(std::uint64_t size) {
    if (size > rest_.size()) {
      reject();
      return {};
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::uint8_t byte() {
    const std::string_view taken = bytes(1);
    return taken.empty() ? 0 : static_cast<std::uint8_t>(taken[0]);
  }

  std::uint64_t varint() {
    std::uint64_t n = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t next = byte();
      if (shift == 63 && next > 1) break;
      n |= (next & 0x7f) << shift;
      if (next < 0x80) return ok_ ? n : 0;
    }
    reject();
    return 0;
  }

  std::int64_t signed_varint() { return unzigzag(varint()); }
  std::string_view sized() { return bytes(varint()); }

  // The number of items that follow, each at least a byte long: safe to reserve memory for.
  std::size_t count() {
    const std::uint64_t n = varint();
    if (n <= rest_.size()) return n;
    reject();
    return 0;
  }

  template <std::integral Int>
  Int big_endian() {
    Int n = 0;
    if (const std::string_view taken = bytes(sizeof n); ok_)
      std::memcpy(&n, taken.data(), sizeof n);
    return std::byteswap(n);
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace varve
