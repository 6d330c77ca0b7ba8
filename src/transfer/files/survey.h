#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "transfer/files/json_parser.h"
#include "transfer/files/numbers.h"
#include "transfer/files/records.h"
#include "transfer/files/settings.h"

namespace varve::transfer::files {

// The ways to read a cell as something other than text, as bits.
namespace way {
inline constexpr unsigned kPoint = 1;  // a number, by its decimal mark
inline constexpr unsigned kComma = 2;
inline constexpr unsigned kDmy = 4;  // a date, by its order
inline constexpr unsigned kMdy = 8;
inline constexpr unsigned kYmd = 16;
inline constexpr unsigned kBoolean = 32;
inline constexpr unsigned kUuid = 64;
inline constexpr unsigned kJson = 128;
inline constexpr unsigned kNumber = kPoint | kComma;
inline constexpr unsigned kDate = kDmy | kMdy | kYmd;

constexpr unsigned of(DateOrder order) { return kDmy << static_cast<unsigned>(order); }
constexpr unsigned of(char decimal_mark) { return decimal_mark == ',' ? kComma : kPoint; }
}  // namespace way

// The first cell of some sort.
struct Example {
  std::string text;
  std::uint64_t line = 0;

  explicit operator bool() const { return line != 0; }
  void offer(std::string_view cell, std::uint64_t at);
};

struct SurveyRules {
  unsigned ways = 0;  // those that the flags allow
  bool null_words = true;
  bool rearm = true;
  JsonParser* json = nullptr;
};

// What all the cells of a column show, in a size that does not depend on their number.
class Survey {
 public:
  Survey(const SurveyRules& rules, std::optional<ColumnType> declared);

  void add(std::span<const Cell> cells, std::span<const std::uint64_t> lines);

  // Whether the values only happen to look like numbers with thousands separators.
  [[nodiscard]] bool all_dialled() const { return !declared && dialled == values; }

  std::optional<ColumnType> declared;
  // The ways that fit every value. With a declared type, a misfit takes none away.
  unsigned ways;
  unsigned unusual_ways = 0;
  std::uint64_t values = 0;  // cells but absent ones, empty strings and null words
  std::uint64_t present = 0;
  std::size_t longest = 0;
  std::uint64_t longest_line = 0;
  unsigned kinds = 0;  // a bit for each Cell::Kind among the values

  Example misfit;    // a value that no remaining way fitted
  Example stranger;  // a value that is no number, date or truth value
  std::uint64_t strangers = 0;
  std::uint64_t examined = 0;  // values that were tried in all ways, the strangers among them
  Example ambiguous;           // a value that means different things in different ways
  Example null_word;
  Example nan;
  Example empty_string;
  Example disarmed;  // has the apostrophe that keeps it from being a formula

  std::array<unsigned, 2> number_traits{};  // with a point, and with a comma
  Example floating;                         // makes the numbers doubles
  std::uint64_t day_counts = 0;  // of those examined, that a spreadsheet may have meant as dates
  bool unbracketed = false;      // some number is not written as accountants write a negative
  std::uint64_t dialled = 0;     // values shaped like an IP address or a telephone number
  std::string_view currency;
  unsigned date_traits = 0;
  Example finer;  // has a part of a millisecond

  bool sets = true;  // every value is an array that loses nothing but its order as a set
  bool sorted = true;
  std::unique_ptr<Survey> items;  // of arrays

 private:
  std::size_t add_quickly(std::span<const Cell> cells, std::size_t row);
  void add_slowly(Cell cell, std::uint64_t line);
  unsigned fit(Cell cell, std::uint64_t line, unsigned tried);
  unsigned fit_number(Cell cell, std::uint64_t line, unsigned tried);
  unsigned fit_date(std::string_view text, std::uint64_t line, unsigned tried);
  bool fit_json(Cell cell, std::uint64_t line);
  void add_items(std::span<const Cell> cells, std::uint64_t line);

  SurveyRules rules_;
  Number number_;
};

constexpr unsigned kind_bit(Cell::Kind kind) { return 1U << static_cast<unsigned>(kind); }

}  // namespace varve::transfer::files
