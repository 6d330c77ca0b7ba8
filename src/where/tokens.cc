#include "where/tokens.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <pg_query.h>

#include <algorithm>
#include <memory>

#include "base/bytes.h"
#include "base/utf8.h"
#include "edn/syntax.h"
#include "where/parser_thread.h"

namespace varve::where {
namespace {

constexpr std::size_t kLongestCondition = 256 * kKiB;
// No level of a tree takes more tokens than this, unless it is written very oddly.
constexpr std::size_t kTokensPerLevel = 16;

// From a ScanResult message, whose field 2 repeats {1: start, 2: end, ...}, all of them varints.
std::vector<std::string_view> read_scan(std::string_view text, std::string_view message) {
  std::vector<std::string_view> tokens;
  for (ByteReader in(message); in.ok() && !in.rest().empty();) {
    const std::uint64_t tag = in.varint();
    const std::uint64_t size = in.varint();
    if (tag != (2 << 3 | 2)) continue;
    std::size_t start = 0;
    std::size_t end = 0;
    for (ByteReader token(in.bytes(size)); token.ok() && !token.rest().empty();) {
      const std::uint64_t field = token.varint() >> 3;
      const std::uint64_t value = token.varint();
      if (field == 1) start = std::min(value, text.size());
      if (field == 2) end = value;
    }
    const std::string_view token = text.substr(start, std::max(end, start + 1) - start);
    if (!token.starts_with("--") && !token.starts_with("/*")) tokens.push_back(token);
  }
  return tokens;
}

// What is between two brackets. Commas, AND and OR divide it into terms that lie side by side in
// the tree. A term is no deeper than its count of tokens plus its deepest group.
struct BracketGroup {
  std::size_t opened_at = 0;
  std::size_t tokens = 0;  // of the present term
  std::size_t inner = 0;   // likewise
  std::size_t depth = 0;
  bool in_between = false;  // the next AND belongs to a BETWEEN
};

Status check_structure(std::string_view text, const std::vector<std::string_view>& tokens,
                       const Limits& limits) {
  std::vector<BracketGroup> groups(1);
  std::string_view previous;
  for (const std::string_view token : tokens) {
    const auto at = static_cast<std::size_t>(token.data() - text.data());
    const bool is_name = std::exchange(previous, token) == ".";
    const std::string word = absl::AsciiStrToLower(std::string(token));
    if (word == ";") {
      return refuse_at(text, at, "a condition is one expression", "remove the semicolon");
    }
    // These would chain across terms.
    if (!is_name && (word == "case" || word == "join" || word == "union" || word == "intersect" ||
                     word == "except")) {
      return refuse_at(text, at, absl::AsciiStrToUpper(word) + " is not supported",
                       word == "join" ? "nest one IN (SELECT ...) in another"
                                      : "combine conditions with AND, OR and NOT");
    }
    if (word == "(" || word == "[") {
      groups.push_back({.opened_at = at});
      if (groups.size() - 1 > limits.max_nesting) return too_deep_at(text, at, limits);
      continue;
    }
    if (word == ")" || word == "]") {
      if (groups.size() == 1) {
        return refuse_at(text, at, "this bracket closes nothing", "remove it");
      }
      const std::size_t depth = groups.back().depth;
      groups.pop_back();
      groups.back().inner = std::max(groups.back().inner, depth);
    }
    BracketGroup& group = groups.back();
    if (!is_name && word == "between") group.in_between = true;
    if (!is_name && (word == "," || word == "or" ||
                     (word == "and" && !std::exchange(group.in_between, false)))) {
      group.tokens = group.inner = 0;
    }
    group.depth = std::max(group.depth, ++group.tokens + group.inner);
    if (group.depth / kTokensPerLevel > limits.max_nesting) return too_deep_at(text, at, limits);
  }
  if (groups.size() == 1) return {};
  return refuse_at(text, groups.back().opened_at, "this bracket is never closed", "close it");
}

}  // namespace

std::unexpected<Error> refuse_at(std::string_view text, std::size_t at, std::string cause,
                                 std::string remedy, Code code) {
  const edn::Location place = edn::advance({1, 1}, text.substr(0, at));
  return fail(code, std::move(cause), fmt::format("line {}, column {}", place.line, place.column),
              std::move(remedy));
}

std::unexpected<Error> too_deep_at(std::string_view text, std::size_t at, const Limits& limits) {
  return refuse_at(text, at,
                   fmt::format("the condition nests deeper than {} levels", limits.max_nesting),
                   "simplify it, or raise --max-nesting", Code::kLimit);
}

std::unexpected<Error> refuse_syntax(std::string_view text, std::string_view message,
                                     std::ptrdiff_t position) {
  constexpr std::size_t kLongestMessage = 120;
  const std::size_t at = utf8::offset_of(text, std::max<std::ptrdiff_t>(position - 1, 0));
  message = message.substr(0, kLongestMessage);
  return refuse_at(text, at, std::string(edn::utf8_start(message)),
                   "write one SQL condition, with double quotes around a name that is a keyword");
}

Result<std::vector<std::string_view>> tokens_of(std::string_view text, const Limits& limits) {
  if (text.size() > kLongestCondition) {
    return refuse_at(text, 0, fmt::format("the condition is over {} bytes", kLongestCondition),
                     "shorten it", Code::kLimit);
  }
  if (const std::size_t at = std::min(text.find('\0'), edn::valid_utf8_prefix(text));
      at < text.size()) {
    return refuse_at(text, at, "the condition has a zero byte or is not UTF-8", "remove that byte");
  }
  const std::string terminated(text);
  PgQueryScanResult scan{};
  on_parser_thread([&] { scan = pg_query_scan(terminated.c_str()); });
  const std::unique_ptr<PgQueryScanResult, void (*)(PgQueryScanResult*)> owner(
      &scan, [](PgQueryScanResult* result) { pg_query_free_scan_result(*result); });
  if (scan.error != nullptr) return refuse_syntax(text, scan.error->message, scan.error->cursorpos);
  std::vector<std::string_view> tokens = read_scan(text, {scan.pbuf.data, scan.pbuf.len});
  VARVE_TRY(check_structure(text, tokens, limits));
  return tokens;
}

}  // namespace varve::where
