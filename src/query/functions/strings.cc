// Strings are UTF-8, and places in them count code points.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/parse_number.h"
#include "base/utf8.h"
#include "edn/instant.h"
#include "edn/text.h"
#include "model/convert.h"
#include "model/tuple.h"
#include "query/functions/function.h"
#include "query/functions/numbers.h"

namespace varve::query {
namespace {

Value string_value(std::string_view text) { return Value(ValueView::string(text)); }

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
  if (value.type() == ValueType::kString) return long_value(utf8::count_characters(value.text()));
  if (value.type() == ValueType::kBytes) return long_value(std::ssize(value.text()));
  if (value.type() == ValueType::kTuple) return long_value(std::ssize(tuple_items(value)));
  return wrong_argument(value, "a string or collection");
}

Result<Value> substring(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(const std::string_view text, string_argument(args[0]));
  const std::int64_t size = utf8::count_characters(text);
  VARVE_ASSIGN(const std::int64_t begin, long_argument(args[1]));
  VARVE_ASSIGN(const std::int64_t end, args.size() == 2 ? size : long_argument(args[2]));
  if (begin < 0 || begin > end || end > size) {
    return fail(Code::kInvalid,
                fmt::format("{} has no characters from {} to {}", excerpt(args[0]), begin, end));
  }
  return string_value(
      text.substr(0, utf8::offset_of(text, end)).substr(utf8::offset_of(text, begin)));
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

Value has_prefix(std::string_view text, std::string_view part) {
  return truth(text.starts_with(part));
}
Value has_suffix(std::string_view text, std::string_view part) {
  return truth(text.ends_with(part));
}
Value has_part(std::string_view text, std::string_view part) {
  return truth(utf8::find(text, part) != std::string_view::npos);
}
Value place_of_part(std::string_view text, std::string_view part) {
  const std::size_t at = utf8::find(text, part);
  return at == std::string_view::npos ? Value()
                                      : long_value(utf8::count_characters(text.substr(0, at)));
}

template <auto kMap>
Value mapped_characters(std::string_view text) {
  return {ValueType::kString, utf8::map_characters(text, kMap)};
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
Value number_in(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const std::optional<Number> number = parse_number<Number>(text);
  if (!number) return {};
  if constexpr (std::is_integral_v<Number>) {
    return long_value(*number);
  } else {
    return Value(ValueView::real(*number));
  }
}

Result<Value> replace_parts(Args args, CallState& state) {
  VARVE_ASSIGN(std::string_view text, string_argument(args[0]));
  VARVE_ASSIGN(const std::string_view part, string_argument(args[1]));
  VARVE_ASSIGN(const std::string_view replacement, string_argument(args[2]));
  if (part.empty()) return wrong_argument(args[1], "a string with something to replace");
  std::string out;
  for (std::size_t at = 0; (at = utf8::find(text, part)) != std::string_view::npos;) {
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

constexpr auto kStringFunctions = std::to_array<Function>({
    {"str", 0, Function::kAny, concatenate},
    {"join", 2, 2, join_items},
    {"count", 1, 1, length},
    {"subs", 2, 3, substring},
    {"starts-with?", 2, 2, on_strings<has_prefix>},
    {"ends-with?", 2, 2, on_strings<has_suffix>},
    {"includes?", 2, 2, on_strings<has_part>},
    {"index-of", 2, 2, on_strings<place_of_part>},
    {"upper-case", 1, 1, on_strings<mapped_characters<utf8::to_upper>>},
    {"lower-case", 1, 1, on_strings<mapped_characters<utf8::to_lower>>},
    {"blank?", 1, 1, on_strings<is_blank>},
    {"trim", 1, 1, on_strings<trimmed>},
    {"parse-long", 1, 1, on_strings<number_in<std::int64_t>>},
    {"parse-double", 1, 1, on_strings<number_in<double>>},
    {"replace", 3, 3, replace_parts},
    {"name", 1, 1, keyword_part<false>},
    {"namespace", 1, 1, keyword_part<true>},
    {"keyword", 1, 2, make_keyword},
});

}  // namespace

std::span<const Function> string_functions() { return kStringFunctions; }

}  // namespace varve::query
