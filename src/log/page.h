#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/datom.h"

namespace varve::log {

// Whether a reader gets the datoms of hidden attributes.
enum class Hidden : std::uint8_t { kLeftOut, kIncluded };

// Appends rows [begin, end) of `from` to `to`.
void copy_datoms(const Datoms& from, std::size_t begin, std::size_t end, Hidden hidden, Datoms& to);

// Consecutive whole transactions, as columns.
class Page {
 public:
  [[nodiscard]] bool empty() const { return ends_.empty(); }
  [[nodiscard]] T first() const { return first_; }
  // The t after its last.
  [[nodiscard]] T end() const { return first_ + ends_.size(); }
  // Whether it has reached this many datoms, or text to match.
  [[nodiscard]] bool holds(std::size_t datoms) const;

  void append(const Transaction& transaction);
  void read(T t, Hidden hidden, Transaction& out) const;

  [[nodiscard]] std::string encode() const;
  static std::optional<Page> decode(std::string_view bytes);
  [[nodiscard]] std::size_t memory() const;

 private:
  T first_ = 0;
  // One of each for a transaction.
  std::vector<std::uint64_t> instants_;
  std::vector<std::uint64_t> next_entities_;
  std::vector<std::uint64_t> ends_;  // the row after its last
  Datoms datoms_;
};

}  // namespace varve::log
