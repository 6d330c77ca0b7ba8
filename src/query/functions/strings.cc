// Strings are UTF-8, and places in them count code points.
#include <fmt/core.h>
#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "edn/instant.h"
#include "edn/text.h"
#include "model/convert.h"
#include "model/tuple.h"
#include "query/functions/function.h"
#include "query/functions/numbers.h"

namespace varve::query {
namespace {

Value string_value(std::string_view text) { return Value(ValueView::string(text)); }

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }

std::int64_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

// Where character `place` begins; the size if there are no more.
std::size_t offset_of(std::string_view text, std::int64_t place) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (starts_character(text[at]) && place-- == 0) return at;
  }
  return text.size();
}

std::string display(ValueView value) {
  if (value.is_nil()) return {};
  if (value.type() == ValueType::kString) return std::string(value.text());
  if (value.type() == ValueType::kInstant) return edn::format_instant(value.word());
  if (is_big_number(value.type())) return Decimal::of(value).to_string();
  std::string text = edn::print(to_form(value));
  if (value.type() != ValueType::kUuid) return text;
  const std::size_t begin = text.find('"') + 1;
  return text.substr(begin, text.size() - begin - 1);
}

Result<Value> joined(Args items, std::string_view separator, const CallState& state) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += separator;
    text += display(items[i]);
    VARVE_TRY(check_value_size(text.size(), state));
  }
  return Value(ValueType::kString, std::move(text));
}

Result<Value> concatenate(Args args, CallState& state) { return joined(args, {}, state); }

Result<Value> join_items(Args args, CallState& state) {
  VARVE_ASSIGN(const std::string_view separator, string_argument(args[0]));
  if (args[1].type() != ValueType::kTuple) return wrong_argument(args[1], "a collection");
  const std::vector<Value> items = tuple_items(args[1]);
  return joined(std::vector<ValueView>(items.begin(), items.end()), separator, state);
}

Result<Value> length(Args args, CallState& /*state*/) {
  const ValueView value = args[0];
  if (value.is_nil()) return long_value(0);
  if (value.type() == ValueType::kString) return long_value(count_characters(value.text()));
  if (value.type() == ValueType::kBytes) return long_value(std::ssize(value.text()));
  if (value.type() == ValueType::kTuple) return long_value(std::ssize(tuple_items(value)));
  return wrong_argument(value, "a string or collection");
}

Result<Value> substring(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(const std::string_view text, string_argument(args[0]));
  const std::int64_t size = count_characters(text);
  VARVE_ASSIGN(const std::int64_t begin, long_argument(args[1]));
  VARVE_ASSIGN(const std::int64_t end, args.size() == 2 ? size : long_argument(args[2]));
  if (begin < 0 || begin > end || end > size) {
    return fail(Code::kInvalid,
                fmt::format("{} has no characters from {} to {}", excerpt(args[0]), begin, end));
  }
  return string_value(text.substr(0, offset_of(text, end)).substr(offset_of(text, begin)));
}

// Lifts a function of one or two strings.
template <auto kCompute>
Result<Value> on_strings(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(const std::string_view text, string_argument(args[0]));
  if constexpr (std::is_invocable_v<decltype(kCompute), std::string_view>) {
    return kCompute(text);
  } else {
    VARVE_ASSIGN(const std::string_view part, string_argument(args[1]));
    return kCompute(text, part);
  }
}

// Unlike string_view::find, memmem takes linear time on any input.
std::size_t find_part(std::string_view text, std::string_view part) {
  if (part.empty()) return 0;
  const void* found = memmem(text.data(), text.size(), part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

Value has_prefix(std::string_view text, std::string_view part) {
  return truth(text.starts_with(part));
}
Value has_suffix(std::string_view text, std::string_view part) {
  return truth(text.ends_with(part));
}
Value has_part(std::string_view text, std::string_view part) {
  return truth(find_part(text, part) != std::string_view::npos);
}
Value place_of_part(std::string_view text, std::string_view part) {
  const std::size_t at = find_part(text, part);
  return at == std::string_view::npos ? Value() : long_value(count_characters(text.substr(0, at)));
}

template <auto kMap>
Value map_characters(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto size = utf8proc_iterate(std::bit_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &code);
    std::array<utf8proc_uint8_t, 4> bytes{};
    const auto written = utf8proc_encode_char(size > 0 ? kMap(code) : 0xfffd, bytes.data());
    out.append(bytes.begin(), bytes.begin() + written);
    text.remove_prefix(size > 0 ? size : 1);
  }
  return {ValueType::kString, std::move(out)};
}

constexpr std::string_view kWhiteSpace = " \t\n\v\f\r";

Value is_blank(std::string_view text) {
  return truth(text.find_first_not_of(kWhiteSpace) == std::string_view::npos);
}

Value trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kWhiteSpace)));
  return string_value(text.substr(0, text.find_last_not_of(kWhiteSpace) + 1));
}

template <typename Number>
Value parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return {};
  if constexpr (std::is_integral_v<Number>) {
    return long_value(number);
  } else {
    return Value(ValueView::real(number));
  }
}

Result<Value> replace_parts(Args args, CallState& state) {
  VARVE_ASSIGN(std::string_view text, string_argument(args[0]));
  VARVE_ASSIGN(const std::string_view part, string_argument(args[1]));
  VARVE_ASSIGN(const std::string_view replacement, string_argument(args[2]));
  if (part.empty()) return wrong_argument(args[1], "a string with something to replace");
  std::string out;
  for (std::size_t at = 0; (at = find_part(text, part)) != std::string_view::npos;) {
    out.append(text.substr(0, at)).append(replacement);
    text.remove_prefix(at + part.size());
    VARVE_TRY(check_value_size(out.size() + text.size(), state));
  }
  return Value(ValueType::kString, std::move(out.append(text)));
}

template <bool kNamespace>
Result<Value> keyword_part(Args args, CallState& /*state*/) {
  if (!kNamespace && args[0].type() == ValueType::kString) return Value(args[0]);
  if (args[0].type() != ValueType::kKeyword) return wrong_argument(args[0], "a keyword");
  const std::string_view text = args[0].text();
  const std::size_t slash = text == "/" ? std::string_view::npos : text.find('/');
  if (slash == std::string_view::npos) return kNamespace ? Value() : string_value(text);
  return string_value(kNamespace ? text.substr(0, slash) : text.substr(slash + 1));
}

Result<Value> make_keyword(Args args, CallState& state) {
  if (args.size() == 1 && args[0].type() == ValueType::kKeyword) return Value(args[0]);
  for (const ValueView arg : args) VARVE_TRY(string_argument(arg));
  VARVE_ASSIGN(const Value name, joined(args, "/", state));
  return Value(ValueView::keyword(name.view().text()));
}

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

// A match cannot be interrupted, and at worst takes a step for each byte and instruction.
Status check_match_cost(const RE2& regex, std::string_view text) {
  constexpr std::uint64_t kMostSteps = std::uint64_t{1} << 31;
  if (static_cast<std::uint64_t>(regex.ProgramSize()) * text.size() <= kMostSteps) return {};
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
  VARVE_TRY(check_match_cost(*regex, text));
  const int count = 1 + regex->NumberOfCapturingGroups();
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
  VARVE_TRY(check_match_cost(*regex, text));
  std::vector<ValueView> parts;
  std::size_t begin = 0;
  re2::StringPiece match;
  for (std::size_t from = 0; from < text.size() && regex->Match(piece_of(text), from, text.size(),
                                                                RE2::UNANCHORED, &match, 1);) {
    const auto at = static_cast<std::size_t>(match.data() - text.data());
    if (!match.empty() || at > begin)
      parts.push_back(ValueView::string(text.substr(begin, at - begin)));
    begin = at + match.size();
    from = match.empty() ? begin + offset_of(text.substr(begin), 1) : begin;
    VARVE_TRY(state.budget.tick(match.size()));
  }
  parts.push_back(ValueView::string(text.substr(begin)));
  while (!text.empty() && !parts.empty() && parts.back().text().empty()) parts.pop_back();
  return make_tuple_value(parts);
}

constexpr auto kStringFunctions = std::to_array<Function>({
    {"str", 0, Function::kAny, concatenate},
    {"join", 2, 2, join_items},
    {"count", 1, 1, length},
    {"subs", 2, 3, substring},
    {"starts-with?", 2, 2, on_strings<has_prefix>},
    {"ends-with?", 2, 2, on_strings<has_suffix>},
    {"includes?", 2, 2, on_strings<has_part>},
    {"index-of", 2, 2, on_strings<place_of_part>},
    {"upper-case", 1, 1, on_strings<map_characters<utf8proc_toupper>>},
    {"lower-case", 1, 1, on_strings<map_characters<utf8proc_tolower>>},
    {"blank?", 1, 1, on_strings<is_blank>},
    {"trim", 1, 1, on_strings<trimmed>},
    {"parse-long", 1, 1, on_strings<parse_number<std::int64_t>>},
    {"parse-double", 1, 1, on_strings<parse_number<double>>},
    {"replace", 3, 3, replace_parts},
    {"name", 1, 1, keyword_part<false>},
    {"namespace", 1, 1, keyword_part<true>},
    {"keyword", 1, 2, make_keyword},
    {"re-pattern", 1, 1, checked_regex},
    {"re-find", 2, 2, regex_match<RE2::UNANCHORED>},
    {"re-matches", 2, 2, regex_match<RE2::ANCHOR_BOTH>},
    {"split", 2, 2, regex_split},
});

}  // namespace

std::span<const Function> string_functions() { return kStringFunctions; }

}  // namespace varve::query
