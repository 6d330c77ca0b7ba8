#include "transfer/files/json_parser.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>

#include "edn/syntax.h"

namespace varve::transfer::files {
namespace {

namespace ondemand = simdjson::ondemand;

bool is_json_number(std::string_view token) {
  const std::size_t point = token.find('.');
  return edn::number_shape(token) != edn::NumberShape::kNone &&
         (point == std::string_view::npos ||
          (point + 1 < token.size() && edn::is_digit(token[point + 1])));
}

}  // namespace

class JsonParser::State {
 public:
  explicit State(std::size_t max_nesting)
      : max_nesting_(std::min(max_nesting, simdjson::DEFAULT_MAX_DEPTH - 2)) {}

  bool parse(std::string_view before, std::string_view text, std::string_view after) {
    cells.clear();
    keys.clear();
    nested_.clear();
    offset = 0;
    padded_.assign(before).append(text).append(after);
    const std::size_t size = padded_.size();
    padded_.append(simdjson::SIMDJSON_PADDING, ' ');
    nested_.reserve(kMostGrowth * size);  // cells point into it
    ondemand::document document;
    if (!ok(parser_.iterate(padded_.data(), size, padded_.size()).get(document))) return false;
    ondemand::value root;
    if (!ok(document.get_value().get(root))) return false;
    const bool sound = each_member(root, [&](const std::string_view* key, ondemand::value& value) {
      if (key != nullptr) keys.push_back(*key);
      return add_cell(value);
    });
    return sound &&
           ok(document.current_location().error() != simdjson::SUCCESS ? simdjson::SUCCESS
                                                                       : simdjson::TAPE_ERROR);
  }

  [[nodiscard]] std::string problem() const {
    switch (error_) {
      case simdjson::DEPTH_ERROR:
        return fmt::format("it is nested over {} deep (--max-nesting)", max_nesting_);
      case simdjson::UNESCAPED_CHARS:
      case simdjson::UNCLOSED_STRING:
        return "a string is not closed, or holds a line end or tab that is not escaped";
      case simdjson::STRING_ERROR:
        return "a string has a bad escape";
      case simdjson::NUMBER_ERROR:
        return fmt::format("{} is not a value", shown(token_));
      default:
        return "a comma, colon, bracket or quoted key is missing or out of place";
    }
  }

  std::vector<Cell> cells;
  std::vector<std::string_view> keys;
  std::size_t offset = 0;

 private:
  static constexpr std::size_t kMostGrowth = 6;  // a character may be written again as \u0000

  bool ok(simdjson::error_code error) {
    error_ = error;
    return error == simdjson::SUCCESS;
  }

  std::string_view token(ondemand::value& value) {
    token_ = value.raw_json_token();
    offset = static_cast<std::size_t>(token_.data() - padded_.data());
    return token_ = token_.substr(0, token_.find_last_not_of(" \t\r\n") + 1);
  }

  template <typename Visit>
  bool each_member(ondemand::value& container, Visit visit) {
    ondemand::value value;
    if (token(container) == "[") {
      ondemand::array array;
      if (!ok(container.get_array().get(array))) return false;
      for (auto item : array) {
        if (!ok(item.get(value)) || !visit(nullptr, value)) return false;
      }
      return true;
    }
    ondemand::object object;
    if (!ok(container.get_object().get(object))) return false;
    for (auto field : object) {
      std::string_view key;
      if (!ok(field.unescaped_key().get(key)) || !ok(field.value().get(value)) ||
          !visit(&key, value))
        return false;
    }
    return true;
  }

  bool add_cell(ondemand::value& value) {
    Cell& cell = cells.emplace_back(Cell{token(value), Cell::Kind::kNumber});
    if (cell.text == "[" || cell.text == "{") {
      const std::size_t start = nested_.size();
      if (!write(value, 1)) return false;
      cell = {std::string_view(nested_).substr(start), Cell::Kind::kNested};
    } else if (cell.text.starts_with('"')) {
      cell.kind = Cell::Kind::kString;
      return ok(value.get_string().get(cell.text));
    } else if (cell.text == "null") {
      cell = {};
    } else if (cell.text == "true" || cell.text == "false") {
      cell.kind = Cell::Kind::kBoolean;
    } else if (!is_json_number(cell.text) && cell.text != "NaN" && cell.text != "Infinity" &&
               cell.text != "-Infinity") {
      return ok(simdjson::NUMBER_ERROR);
    }
    return true;
  }

  bool write(ondemand::value& value, std::size_t depth) {
    std::string_view text = token(value);
    if (text.starts_with('"')) {
      if (!ok(value.get_string().get(text))) return false;
      edn::append_quoted(nested_, text);
      return true;
    }
    nested_ += text;
    if (text != "[" && text != "{") {
      return text == "null" || text == "true" || text == "false" || is_json_number(text) ||
             ok(simdjson::NUMBER_ERROR);
    }
    if (depth >= max_nesting_) return ok(simdjson::DEPTH_ERROR);
    const std::size_t start = nested_.size();
    const bool sound =
        each_member(value, [&](const std::string_view* key, ondemand::value& member) {
          if (nested_.size() > start) nested_ += ',';
          if (key != nullptr) {
            edn::append_quoted(nested_, *key);
            nested_ += ':';
          }
          return write(member, depth + 1);
        });
    nested_ += edn::closer_of(text.front());
    return sound;
  }

  std::size_t max_nesting_;
  ondemand::parser parser_;
  std::string padded_;
  std::string nested_;
  std::string_view token_;
  simdjson::error_code error_ = simdjson::SUCCESS;
};

JsonParser::JsonParser(std::size_t max_nesting) : state_(std::make_unique<State>(max_nesting)) {}
JsonParser::JsonParser(JsonParser&&) noexcept = default;
JsonParser& JsonParser::operator=(JsonParser&&) noexcept = default;
JsonParser::~JsonParser() = default;

bool JsonParser::parse(std::string_view text) { return state_->parse("", text, ""); }
bool JsonParser::parse_value(std::string_view text) {
  return state_->parse("[", text, "]") && cells().size() == 1;
}
std::span<const Cell> JsonParser::cells() const { return state_->cells; }
std::span<const std::string_view> JsonParser::keys() const { return state_->keys; }
std::string JsonParser::problem() const { return state_->problem(); }
std::size_t JsonParser::problem_offset() const { return state_->offset; }

}  // namespace varve::transfer::files
