#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

// What delimited text and JSON have in common: records whose fields hold text that has no type yet.
namespace varve::transfer::files {

inline constexpr std::size_t kMaxFields = 16384;  // a spreadsheet's width
inline constexpr std::size_t kMaxBlockRows = 4096;
inline constexpr std::size_t kMaxBlockCells = std::size_t{1} << 17;

struct Cell {
  enum class Kind : std::uint8_t {
    kAbsent,
    kBare,    // of delimited text
    kQuoted,  // likewise, where the quotes mean that it is to be taken as it stands
    kString,  // of JSON, as are those below
    kNumber,
    kBoolean,
    kNested,  // an array or object
  };

  std::string_view text;
  Kind kind = Kind::kAbsent;

  [[nodiscard]] bool absent() const { return kind == Kind::kAbsent; }
  [[nodiscard]] bool from_json() const { return kind >= Kind::kString; }
};

// Some consecutive records.
class Block {
 public:
  virtual ~Block() = default;
  // Where each record is, for RecordFile::where().
  [[nodiscard]] virtual std::span<const std::uint64_t> lines() const = 0;
  // One for each record. They may be changed, and last until the next call.
  virtual std::span<Cell> cells(std::size_t field) = 0;
};

class RecordFile {
 public:
  using Visitor = std::function<Status(Block& block)>;

  virtual ~RecordFile() = default;
  // One for each field. The first reading may add to them between blocks.
  [[nodiscard]] virtual const std::vector<std::string>& headings() const = 0;
  virtual Status read(const Visitor& visit) = 0;
  // "line 7"
  [[nodiscard]] virtual std::string where(std::uint64_t line) const = 0;
  // Zero for JSON.
  [[nodiscard]] virtual char delimiter() const = 0;
};

constexpr bool is_padding(char c) { return c == ' ' || c == '\t'; }

constexpr std::string_view unpadded(std::string_view text) {
  while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
  return text;
}

// Whether it is one of the usual ways to write that a value is missing: NULL, NA, \N, ...
bool is_null_word(std::string_view text);
// Whether the text is how people label a row of sums.
bool says_total(std::string_view text);
// As `varve export` writes a text that a spreadsheet would run: '=1+1
bool is_disarmed(std::string_view text);
// `lower` is in lower case.
bool equals_ignoring_case(std::string_view text, std::string_view lower);
// In quotes, and cut to fit in a message.
std::string shown(std::string_view text);

}  // namespace varve::transfer::files
