#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>

#include "edn/instant.h"
#include "edn/syntax.h"
#include "edn/text.h"

namespace varve::edn {
namespace {

std::unexpected<Error> malformed(Location at, std::string cause, std::string remedy = {}) {
  return fail(Code::kInvalid, std::move(cause), place_of(at), std::move(remedy));
}

template <typename Number>
std::optional<Number> parse_number(std::string_view text, auto... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

Result<Form> number_form(std::string_view token, Location at) {
  std::string_view text = token.substr(token.starts_with('+') ? 1 : 0);
  const char suffix = text.back();
  if (suffix == 'N' || suffix == 'M') text.remove_suffix(1);
  const NumberShape shape = number_shape(text);
  if (shape == NumberShape::kNone || (suffix == 'N' && shape != NumberShape::kWhole)) {
    return malformed(at, string_excerpt(token) + " is not a number",
                     "write numbers like 12, -0.5, 1e9, 12N or 0.50M, without leading zeros");
  }
  if (suffix == 'M') return Form::tagged("bigdec", Form::string(std::string(text)));
  if (shape == NumberShape::kFractional) {
    if (const auto real = parse_number<double>(text)) return Form::real(*real);
    return malformed(at, string_excerpt(token) + " is out of a double's range",
                     "end it in M for a bigdec");
  }
  if (const auto n = parse_number<std::int64_t>(text); n && suffix != 'N') return Form::integer(*n);
  return Form::tagged("bigint", Form::string(std::string(text)));
}

Result<Form> token_form(std::string_view token, Location at) {
  if (token.front() == ':') {
    if (is_keyword_name(token.substr(1))) return Form::keyword(std::string(token.substr(1)));
    return malformed(at, string_excerpt(token) + " is not a keyword");
  }
  const bool has_sign = token.size() > 1 && (token.front() == '-' || token.front() == '+');
  if (is_digit(token[has_sign ? 1 : 0])) return number_form(token, at);
  if (token == "nil") return Form();
  if (token == "true" || token == "false") return Form::boolean(token == "true");
  if (is_symbol_name(token)) return Form::symbol(std::string(token));
  return malformed(at, string_excerpt(token) + " is not a symbol",
                   token.front() == '\'' ? "EDN needs no quote: leave it out" : "");
}

Result<Form> non_finite_form(std::string_view name, Location at) {
  using Double = std::numeric_limits<double>;
  for (const double d : {Double::quiet_NaN(), Double::infinity(), -Double::infinity()}) {
    if (name == non_finite_name(d)) return Form::real(d);
  }
  return malformed(at, string_excerpt(name) + " cannot follow ##", "write ##NaN, ##Inf or ##-Inf");
}

Result<Form> tagged_form(std::string_view tag, Form inner, Location at) {
  const bool has_string = inner.is(Kind::kString);
  if (tag == "inst" && !inner.is(Kind::kLong)) {
    const auto instant = has_string ? parse_instant(inner.text()) : std::nullopt;
    if (!instant) {
      return malformed(at, excerpt(inner) + " is not an instant",
                       "write it like #inst \"2026-03-01T09:30:00Z\"");
    }
    inner = Form::integer(*instant);
  } else if (tag == "uuid") {
    const auto bytes = has_string ? parse_uuid(inner.text()) : std::nullopt;
    if (!bytes) return malformed(at, excerpt(inner) + " is not a uuid", "write 32 hex digits");
    inner = Form::string(to_hex(*bytes));
  } else if (has_string && (tag == "keyword" || tag == "symbol")) {
    return tag == "keyword" ? Form::keyword(inner.text()) : Form::symbol(inner.text());
  }
  return Form::tagged(std::string(tag), std::move(inner));
}

// In #:ns{...}, a key without a namespace takes `ns`, and one in the namespace _ loses it.
void qualify(Form& key, std::string_view ns) {
  if (!key.is(Kind::kKeyword) && !key.is(Kind::kSymbol)) return;
  std::string name = key.text();
  if (name.starts_with("_/")) {
    name.erase(0, 2);
  } else if (!name.contains('/')) {
    name = fmt::format("{}/{}", ns, name);
  }
  const Location at = key.location();
  key = key.is(Kind::kKeyword) ? Form::keyword(std::move(name)) : Form::symbol(std::move(name));
  key.set_location(at);
}

constexpr bool is_surrogate(std::uint32_t unit) { return unit >= 0xd800 && unit < 0xe000; }

void append_utf8(std::string& out, std::uint32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  out.append(reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(size));
}

std::optional<std::uint32_t> utf16_unit(std::string_view hex) {
  return hex.size() == 4 ? parse_number<std::uint32_t>(hex, 16) : std::nullopt;
}

std::string_view without_byte_order_mark(std::string_view text, Location start) {
  const bool has_mark = start.line == 1 && start.column == 1 && text.starts_with(kByteOrderMark);
  return text.substr(has_mark ? kByteOrderMark.size() : 0);
}

// Recursive descent. `depth` counts the collections, tags and discards around a form.
class Reader {
 public:
  Reader(std::string_view text, const ReadOptions& options)
      : rest_(without_byte_order_mark(text, options.start)),
        located_(rest_.data()),
        location_(options.start),
        max_nesting_(options.max_nesting) {}

  Result<std::vector<Form>> all() {
    if (const std::size_t valid = valid_utf8_prefix(rest_); valid < rest_.size()) {
      rest_.remove_prefix(valid);
      return malformed(here(), "the text is not valid UTF-8", "convert it to UTF-8");
    }
    VARVE_ASSIGN(std::vector<Form> forms, items(0));
    if (!rest_.empty()) return malformed(here(), fmt::format("{} closes nothing", rest_.front()));
    return forms;
  }

 private:
  Location here() {
    location_ = advance(location_, {located_, rest_.data()});
    located_ = rest_.data();
    return location_;
  }

  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // The first `given` bytes belong to the token, whatever they are.
  std::string_view token(std::size_t given = 0) {
    while (given < rest_.size() && !ends_token(rest_[given])) ++given;
    return take(given);
  }

  [[nodiscard]] bool at_form() const { return !rest_.empty() && !is_closer(rest_.front()); }

  Status skip_blank(std::size_t depth) {
    while (!rest_.empty()) {
      if (is_space(rest_.front())) {
        rest_.remove_prefix(1);
      } else if (rest_.front() == ';') {
        take(static_cast<std::size_t>(std::ranges::find_if(rest_, ends_comment) - rest_.begin()));
      } else if (rest_.starts_with("#_")) {
        const Location at = here();
        VARVE_TRY(operand(take(2), at, depth));
      } else {
        break;
      }
    }
    return {};
  }

  // The form that a tag or a discard applies to.
  Result<Form> operand(std::string_view prefix, Location at, std::size_t depth) {
    if (depth >= max_nesting_) return too_deep(max_nesting_, place_of(at));
    VARVE_TRY(skip_blank(depth + 1));
    if (!at_form()) return malformed(at, "no form follows " + string_excerpt(prefix));
    return form(depth + 1);
  }

  // Up to a closing bracket or the end.
  Result<std::vector<Form>> items(std::size_t depth) {
    std::vector<Form> forms;
    while (true) {
      VARVE_TRY(skip_blank(depth));
      if (!at_form()) return forms;
      VARVE_ASSIGN(Form item, form(depth));
      if (forms.empty()) forms.reserve(4);
      forms.push_back(std::move(item));
    }
  }

  Result<std::vector<Form>> bracketed(Location at, std::size_t depth) {
    if (depth >= max_nesting_) return too_deep(max_nesting_, place_of(at));
    const char opener = take(1).front();
    VARVE_ASSIGN(std::vector<Form> forms, items(depth + 1));
    if (rest_.empty()) {
      return malformed(at, fmt::format("this {} is never closed", opener),
                       fmt::format("add the missing {}", closer_of(opener)));
    }
    if (rest_.front() != closer_of(opener)) {
      return malformed(
          here(), fmt::format("{} cannot close the {} at {}", rest_.front(), opener, place_of(at)));
    }
    rest_.remove_prefix(1);
    return forms;
  }

  Result<Form> collection(Form (*make)(std::vector<Form>), Location at, std::size_t depth,
                          std::string_view key_namespace = {}) {
    VARVE_ASSIGN(std::vector<Form> forms, bracketed(at, depth));
    if (!key_namespace.empty()) {
      for (std::size_t i = 0; i < forms.size(); i += 2) qualify(forms[i], key_namespace);
    }
    Form made = make(std::move(forms));
    if (made.is(Kind::kMap) && made.items().size() % 2 != 0) {
      const Form& key = made.items().back();
      return malformed(key.location(), fmt::format("the map key {} has no value", excerpt(key)));
    }
    VARVE_TRY(check_distinct(made));
    return made;
  }

  Result<Form> form(std::size_t depth) {
    const Location at = here();
    Result<Form> made = unlocated_form(at, depth);
    if (made) made->set_location(at);
    return made;
  }

  Result<Form> unlocated_form(Location at, std::size_t depth) {
    switch (rest_.front()) {
      case '(':
        return collection(Form::list, at, depth);
      case '[':
        return collection(Form::vector, at, depth);
      case '{':
        return collection(Form::map, at, depth);
      case '"':
        return string(at);
      case '\\':
        return character(at);
      case '#':
        return dispatch(at, depth);
      default:
        return bare_token(at);
    }
  }

  Result<Form> bare_token(Location at) {
    const std::string_view text = token();
    Result<Form> made = token_form(text, at);
    if (const auto lookalike = made ? std::nullopt : find_lookalike(text)) {
      std::string character;
      append_utf8(character, *lookalike);
      return malformed(advance(at, text.substr(0, text.find(character))),
                       fmt::format("the character U+{:04X} stands outside a string",
                                   static_cast<std::uint32_t>(*lookalike)),
                       "type a plain space or a straight \" instead");
    }
    return made;
  }

  Result<Form> dispatch(Location at, std::size_t depth) {
    const std::string_view prefix = token();
    const std::string_view name = prefix.substr(1);
    if (name.empty() && rest_.starts_with('{')) return collection(Form::set, at, depth);
    if (name.starts_with('#')) return non_finite_form(name.substr(1), at);
    if (name.starts_with(':')) return namespaced_map(name.substr(1), at, depth);
    if (!is_tag_name(name)) return malformed(at, string_excerpt(prefix) + " is not a tag");
    VARVE_ASSIGN(Form inner, operand(prefix, at, depth));
    return tagged_form(name, std::move(inner), at);
  }

  Result<Form> namespaced_map(std::string_view ns, Location at, std::size_t depth) {
    // Every key gets a copy, so a long one would multiply the input.
    constexpr std::size_t kLongestNamespace = 255;
    while (!rest_.empty() && is_space(rest_.front())) rest_.remove_prefix(1);
    if (!is_symbol_name(ns) || ns.contains('/') || ns.size() > kLongestNamespace ||
        !rest_.starts_with('{')) {
      return malformed(at, "#: needs a namespace and a map", "write it like #:lake{:name \"Elm\"}");
    }
    return collection(Form::map, at, depth, ns);
  }

  Result<Form> string(Location at) {
    rest_.remove_prefix(1);
    std::string text;
    while (true) {
      const auto* stop = std::ranges::find_if(rest_, [](char c) { return c == '"' || c == '\\'; });
      text += take(static_cast<std::size_t>(stop - rest_.begin()));
      if (rest_.starts_with('"')) break;
      if (rest_.size() < 2)
        return malformed(at, "this string is never closed", "add the missing \"");
      VARVE_TRY(escape(text));
    }
    rest_.remove_prefix(1);
    return Form::string(std::move(text));
  }

  Status escape(std::string& text) {
    constexpr std::string_view kLetters = "\"\\/nrtbf";
    const Location at = here();
    const char letter = take(2).back();
    if (letter == 'u') return unicode_escape(text, at);
    const std::size_t known = kLetters.find(letter);
    if (known == std::string_view::npos) {
      return malformed(at, "a string has an unknown escape", "write a backslash as \\\\");
    }
    text += "\"\\/\n\r\t\b\f"[known];
    return {};
  }

  Status unicode_escape(std::string& text, Location at) {
    std::optional<std::uint32_t> code = utf16_unit(take(4));
    if (!code) return malformed(at, "\\u needs four hex digits");
    if (is_surrogate(*code)) {
      const std::uint32_t low = take(2) == "\\u" ? utf16_unit(take(4)).value_or(0) : 0;
      if (*code >= 0xdc00 || low < 0xdc00 || !is_surrogate(low)) {
        return malformed(at, "a string has half of a surrogate pair");
      }
      code = 0x10000 + ((*code - 0xd800) << 10) + (low - 0xdc00);
    }
    append_utf8(text, *code);
    return {};
  }

  Result<Form> character(Location at) {
    constexpr std::array<std::pair<std::string_view, char>, 6> kNames = {{{"newline", '\n'},
                                                                          {"return", '\r'},
                                                                          {"space", ' '},
                                                                          {"tab", '\t'},
                                                                          {"backspace", '\b'},
                                                                          {"formfeed", '\f'}}};
    const std::string_view name = token(2).substr(1);
    if (advance({}, name).column == 1 && name.front() != '\n')
      return Form::string(std::string(name));
    for (const auto& [known, c] : kNames) {
      if (name == known) return Form::string({c});
    }
    const auto code = name.starts_with('u') ? utf16_unit(name.substr(1)) : std::nullopt;
    if (!code || is_surrogate(*code))
      return malformed(at, string_excerpt(name) + " is not a character");
    std::string text;
    append_utf8(text, *code);
    return Form::string(std::move(text));
  }

  std::string_view rest_;
  const char* located_;  // where location_ is
  Location location_;
  std::size_t max_nesting_;
};

}  // namespace

Result<std::vector<Form>> read_all(std::string_view text, const ReadOptions& options) {
  return Reader(text, options).all();
}

Result<Form> read(std::string_view text, const ReadOptions& options) {
  VARVE_ASSIGN(std::vector<Form> forms, read_all(text, options));
  if (forms.empty()) return malformed(options.start, "expected a form, but the text has none");
  if (forms.size() > 1) {
    return malformed(forms[1].location(),
                     fmt::format("expected one form, but {} follows it", excerpt(forms[1])));
  }
  return std::move(forms.front());
}

}  // namespace varve::edn
