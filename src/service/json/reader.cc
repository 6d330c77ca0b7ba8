#include "service/json/reader.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <optional>

#include "edn/syntax.h"
#include "edn/text.h"

namespace varve::service {
namespace {

using edn::Form;
using edn::Kind;

std::string place_in_json(std::string_view text, std::size_t offset) {
  return edn::place_of(edn::advance({1, 1}, text.substr(0, offset)));
}

// The library's message, without its prefixes and without the input, which may be long or secret.
std::string json_complaint(std::string_view what) {
  if (const std::size_t dash = what.find(" - "); dash < what.size()) what.remove_prefix(dash + 3);
  return std::string(what.substr(0, what.find("; last read")));
}

// Takes the library's events.
class JsonBuilder {
 public:
  JsonBuilder(std::string_view text, std::size_t max_nesting)
      : text_(text), max_nesting_(max_nesting) {}

  Result<Form> finish() && {
    if (error_) return std::unexpected(*std::move(error_));
    return std::move(open_.front().front());
  }

  bool null() { return add({}); }
  bool boolean(bool b) { return add(Form::boolean(b)); }
  bool number_integer(std::int64_t n) { return add(Form::integer(n)); }
  bool number_unsigned(std::uint64_t n) {
    return add(n <= INT64_MAX ? Form::integer(static_cast<std::int64_t>(n))
                              : Form::symbol(std::to_string(n)));
  }
  bool number_float(double /*rounded*/, const std::string& digits) {
    return add(Form::symbol(digits));
  }
  bool string(const std::string& text) { return add(Form::string(text)); }
  bool key(const std::string& text) { return add(Form::keyword(text)); }
  static bool binary(const nlohmann::json::binary_t& /*never in text*/) { return false; }
  bool start_array(std::size_t /*size*/) { return open(); }
  bool start_object(std::size_t /*size*/) { return open(); }
  bool end_array() { return add(Form::vector(close())); }

  bool end_object() {
    Form map = Form::map(close());
    const Form* repeated = edn::find_duplicate(map);
    if (repeated == nullptr) return add(std::move(map));
    return refuse({Code::kInvalid, fmt::format("an object has the key {} twice",
                                               json_excerpt(Form::string(repeated->text())))});
  }

  bool parse_error(std::size_t bytes_read, const std::string& /*token*/,
                   const std::exception& error) {
    const std::size_t last = std::min(bytes_read == 0 ? 0 : bytes_read - 1, text_.size());
    if (std::string_view(error.what()).contains("number overflow")) {
      return refuse({Code::kInvalid, "a number is too large", place_in_json(text_, last),
                     "put a bigint or a bigdec of that size in quotes"});
    }
    // As Python writes them.
    const bool non_finite =
        text_.substr(last).starts_with("NaN") || text_.substr(last).starts_with("Infinity");
    return refuse({Code::kInvalid, "this is not JSON: " + json_complaint(error.what()),
                   place_in_json(text_, last),
                   non_finite ? R"(write it as "NaN", "Inf" or "-Inf", in quotes)" : ""});
  }

 private:
  bool add(Form form) {
    open_.back().push_back(std::move(form));
    return true;
  }

  bool open() {
    if (open_.size() > max_nesting_) return refuse(edn::too_deep(max_nesting_, {}).error());
    open_.emplace_back();
    return true;
  }

  std::vector<Form> close() {
    std::vector<Form> items = std::move(open_.back());
    open_.pop_back();
    return items;
  }

  bool refuse(Error error) {
    error_ = std::move(error);
    return false;
  }

  std::string_view text_;
  std::size_t max_nesting_;
  std::vector<std::vector<Form>> open_{1};  // the first takes the whole value
  std::optional<Error> error_;
};

// Stops soon after `limit` bytes.
void append_json_text(std::string& out, const Form& json, std::size_t limit) {
  const bool is_object = json.is(Kind::kMap);
  if (json.is(Kind::kString) || json.is(Kind::kKeyword)) {
    edn::append_quoted(out, std::string_view(json.text()).substr(0, limit));
  } else if (json.is(Kind::kSymbol)) {
    out += json.text();
  } else if (is_object || json.is_sequence()) {
    out += is_object ? '{' : '[';
    for (std::size_t i = 0; i < json.items().size() && out.size() <= limit; ++i) {
      if (i > 0) out += is_object && i % 2 == 1 ? ':' : ',';
      append_json_text(out, json.items()[i], limit);
    }
    out += is_object ? '}' : ']';
  } else {
    out += json.is(Kind::kNil) ? "null" : edn::print(json);
  }
}

}  // namespace

Result<Form> read_json(std::string_view text, std::size_t max_nesting) {
  // The library would take a zero byte for the end.
  const std::size_t fit = std::min(text.find('\0'), edn::valid_utf8_prefix(text));
  if (fit < text.size()) {
    return fail(Code::kInvalid, "this is not JSON in UTF-8", place_in_json(text, fit),
                "send it as UTF-8");
  }
  JsonBuilder builder(text, max_nesting);
  nlohmann::json::sax_parse(text, &builder);
  return std::move(builder).finish();
}

std::string json_text(const Form& json) {
  std::string text;
  append_json_text(text, json, std::string::npos);
  return text;
}

std::string json_excerpt(const Form& json) {
  constexpr std::size_t kLongest = 120;
  std::string text;
  append_json_text(text, json, kLongest + 1);
  if (text.size() <= kLongest) return text;
  text.resize(edn::utf8_start(text, kLongest).size());
  return text + "...";
}

}  // namespace varve::service
