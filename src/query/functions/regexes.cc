// Regular expressions, in RE2's syntax.
#include <fmt/core.h>
#include <re2/re2.h>

#include <array>

#include "base/utf8.h"
#include "model/convert.h"
#include "model/tuple.h"
#include "query/functions/function.h"

namespace varve::query {
namespace {

Result<const RE2*> regex_argument(ValueView value, CallState& state) {
  VARVE_ASSIGN(const std::string_view pattern, string_argument(value));
  if (!state.regex || state.regex->pattern() != pattern) {
    state.regex = std::make_shared<const RE2>(std::string(pattern), RE2::Quiet);
    VARVE_TRY(state.budget.check());
  }
  if (state.regex->ok()) return state.regex.get();
  return fail(
      Code::kInvalid,
      fmt::format("{} is not a regular expression: {}", excerpt(value), state.regex->error()), {},
      "use RE2's syntax");
}

// A match cannot be interrupted, and at worst takes a step for each byte and instruction. A step
// may copy the places of all the `groups` that are asked for.
Status check_match_cost(const RE2& regex, std::string_view text, int groups) {
  constexpr std::uint64_t kMostSteps = std::uint64_t{1} << 31;
  constexpr int kGroupsPerStep = 8;
  const auto steps = static_cast<std::uint64_t>(regex.ProgramSize()) * text.size();
  if (steps <= kMostSteps / (1 + groups / kGroupsPerStep)) return {};
  return fail(
      Code::kLimit,
      fmt::format("the regular expression is too complex for {} bytes of text", text.size()), {},
      "simplify it, or cut the text with subs");
}

Result<Value> checked_regex(Args args, CallState& state) {
  VARVE_TRY(regex_argument(args[0], state));
  return Value(args[0]);
}

// Unlike an empty string_view, it never has a null address, which marks an unmatched group.
re2::StringPiece piece_of(std::string_view text) {
  return text.empty() ? re2::StringPiece("") : re2::StringPiece(text.data(), text.size());
}

// The match, or with groups a tuple of the match and each group; nil if there is none.
template <RE2::Anchor kAnchor>
Result<Value> regex_match(Args args, CallState& state) {
  VARVE_ASSIGN(const RE2* regex, regex_argument(args[0], state));
  VARVE_ASSIGN(const std::string_view text, string_argument(args[1]));
  VARVE_TRY(check_match_cost(*regex, text, regex->NumberOfCapturingGroups()));
  const int count = 1 + regex->NumberOfCapturingGroups();
  // RE2 may keep the groups' places once for each instruction, outside its own bound on memory.
  Charge places(state.budget);
  VARVE_TRY(places.add(sizeof(re2::StringPiece) * count * regex->ProgramSize()));
  std::vector<re2::StringPiece> groups(count);
  if (!regex->Match(piece_of(text), 0, text.size(), kAnchor, groups.data(), count)) return Value();
  std::vector<ValueView> items;
  std::size_t bytes = 0;
  for (const re2::StringPiece& group : groups) {
    items.push_back(group.data() == nullptr ? ValueView()
                                            : ValueView::string({group.data(), group.size()}));
    bytes += group.size();
  }
  VARVE_TRY(check_value_size(bytes, state));
  return count == 1 ? Value(items[0]) : make_tuple_value(items);
}

// As in Clojure, empty parts at the end are left out.
Result<Value> regex_split(Args args, CallState& state) {
  VARVE_ASSIGN(const std::string_view text, string_argument(args[0]));
  VARVE_ASSIGN(const RE2* regex, regex_argument(args[1], state));
  VARVE_TRY(check_match_cost(*regex, text, 0));
  std::vector<ValueView> parts;
  std::size_t begin = 0;
  re2::StringPiece match;
  for (std::size_t from = 0; from < text.size() && regex->Match(piece_of(text), from, text.size(),
                                                                RE2::UNANCHORED, &match, 1);) {
    const auto at = static_cast<std::size_t>(match.data() - text.data());
    if (!match.empty() || at > begin)
      parts.push_back(ValueView::string(text.substr(begin, at - begin)));
    begin = at + match.size();
    from = match.empty() ? begin + utf8::offset_of(text.substr(begin), 1) : begin;
    // However short the match, finding it may have read all the rest.
    VARVE_TRY(state.budget.tick((text.size() - at) / 16));
  }
  parts.push_back(ValueView::string(text.substr(begin)));
  while (!text.empty() && !parts.empty() && parts.back().text().empty()) parts.pop_back();
  Value tuple = make_tuple_value(parts);
  VARVE_TRY(check_value_size(tuple.view().text().size(), state));
  return tuple;
}

constexpr auto kRegexFunctions = std::to_array<Function>({
    {"re-pattern", 1, 1, checked_regex},
    {"re-find", 2, 2, regex_match<RE2::UNANCHORED>},
    {"re-matches", 2, 2, regex_match<RE2::ANCHOR_BOTH>},
    {"split", 2, 2, regex_split},
});

}  // namespace

std::span<const Function> regex_functions() { return kRegexFunctions; }

}  // namespace varve::query
