#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace varve {

// As the put_ functions, for loops over many small items: it writes into room that was made for it.
class ByteWriter {
 public:
  static constexpr std::size_t kLongestVarint = 10;

  // Appends what `write(ByteWriter&)` writes, which must be at most `room` bytes.
  template <typename Write>
  static void append(std::string& out, std::size_t room, const Write& write) {
    const std::size_t size = out.size();
    out.resize_and_overwrite(size + room, [&](char* start, std::size_t /*capacity*/) {
      ByteWriter writer(start + size);
      write(writer);
      return static_cast<std::size_t>(writer.next_ - start);
    });
  }

  void varint(std::uint64_t n) {
    char* next = next_;
    for (; n >= 0x80; n >>= 7) *next++ = static_cast<char>(n | 0x80);
    *next++ = static_cast<char>(n);
    next_ = next;
  }
  void signed_varint(std::int64_t n) { varint(zigzag(n)); }
  void sized(std::string_view text) {
    varint(text.size());
    bytes(text);
  }

  // Most texts are so short that calling memcpy would cost more than copying them.
  void bytes(std::string_view text) {
    const std::size_t size = text.size();
    char* const to = next_;
    if (size > 16) {
      std::memcpy(to, text.data(), size);
    } else if (size >= 8) {
      copy_ends<8>(to, text);
    } else if (size >= 4) {
      copy_ends<4>(to, text);
    } else if (size > 0) {
      copy_ends<1>(to, text);
      to[size / 2] = text[size / 2];
    }
    next_ = to + size;
  }

 private:
  explicit ByteWriter(char* next) : next_(next) {}

  template <std::size_t kBytes>
  static void copy_ends(char* to, std::string_view text) {
    std::memcpy(to, text.data(), kBytes);
    std::memcpy(to + text.size() - kBytes, text.data() + text.size() - kBytes, kBytes);
  }

  char* next_;
};

}  // namespace varve
