#include "transfer/files/json_cursor.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "transfer/files/records.h"

namespace varve::transfer::files {
namespace {

constexpr bool is_json_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

// Is shown a value piece by piece.
class ValueEnd {
 public:
  // How much of `piece` belongs to the value, if it ends there.
  std::optional<std::size_t> find(std::string_view piece) {
    for (std::size_t at = 0; at < piece.size(); ++at) {
      const char c = piece[at];
      if (escaped_) {
        escaped_ = false;
      } else if (in_string_) {
        escaped_ = c == '\\';
        in_string_ = c != '"';
        // No string spans lines. Stopping here puts the blame on the right one.
        if (c == '\n' || (!in_string_ && depth_ == 0)) return at + 1;
      } else if (c == '"') {
        in_string_ = true;
      } else if (c == '{' || c == '[') {
        ++depth_;
      } else if (c == '}' || c == ']') {
        if (depth_ == 0) return at;
        if (--depth_ == 0) return at + 1;
      } else if (depth_ == 0 && (c == ',' || is_json_space(c))) {
        return at;
      }
    }
    return std::nullopt;
  }

 private:
  std::uint64_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace

Result<int> JsonCursor::peek() {
  while (true) {
    const std::string_view text = stream_.window();
    const auto* next = std::ranges::find_if_not(text, is_json_space);
    stream_.consume(static_cast<std::size_t>(next - text.begin()));
    if (next != text.end()) return static_cast<unsigned char>(*next);
    if (stream_.ended()) return kEnd;
    VARVE_TRY(stream_.fill());
  }
}

Result<bool> JsonCursor::skip(char c) {
  VARVE_ASSIGN(const int next, peek());
  if (next == c) stream_.consume(1, 0);
  return next == c;
}

Status JsonCursor::expect(char c, std::string_view what) {
  VARVE_ASSIGN(const bool found, skip(c));
  if (!found) return unexpected(what);
  return {};
}

Result<std::string_view> JsonCursor::take_value() {
  VARVE_TRY(peek());
  ValueEnd end;
  for (std::size_t seen = 0;;) {
    const std::string_view text = stream_.window();
    if (const std::optional<std::size_t> size = end.find(text.substr(seen))) {
      stream_.consume(seen + *size);
      return text.substr(0, seen + *size);
    }
    if (stream_.ended()) return cut_short(line());
    seen = text.size();
    VARVE_TRY(stream_.fill());
  }
}

Status JsonCursor::skip_value() {
  VARVE_TRY(peek());
  const std::uint64_t first_line = line();
  ValueEnd end;
  while (true) {
    const std::optional<std::size_t> size = end.find(stream_.window());
    stream_.consume(size.value_or(stream_.window().size()));
    if (size) return {};
    if (stream_.ended()) return cut_short(first_line);
    VARVE_TRY(stream_.fill());
  }
}

std::unexpected<Error> JsonCursor::cut_short(std::uint64_t line) const {
  return fail(Code::kInvalid, "the JSON value that starts here never ends", file_.place(line),
              "close its brackets, or fetch the file again if it was cut short");
}

std::unexpected<Error> JsonCursor::unexpected(std::string_view what) const {
  const std::string_view text = stream_.window();
  return fail(Code::kInvalid,
              fmt::format("expected {}, but found {}", what,
                          text.empty() ? "the end of the file"
                                       : shown(text.substr(0, text.find_first_of("\r\n")))),
              file_.place(line()), "rows must be JSON objects, in one array or one after another");
}

}  // namespace varve::transfer::files
