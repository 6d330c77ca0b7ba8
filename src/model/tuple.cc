#include "model/tuple.h"

namespace varve {
namespace {

// An item is its type plus one, and then: nothing for nil; a word as eight bytes that sort; a
// tuple's items and kEnd; or a text, with kEscape after each zero byte, and kEnd.
constexpr char kEnd = '\0';
constexpr char kEscape = '\xff';

void put_item(std::string& out, ValueView item) {
  put_byte(out, raw(item.type()) + 1);
  if (item.is_nil()) return;
  if (!is_text(item.type())) return put_big_endian(out, item.word() ^ INT64_MIN);
  for (const char c : item.text()) {
    out += c;
    if (c == kEnd && item.type() != ValueType::kTuple) out += kEscape;
  }
  out += kEnd;
}

ValueType read_type(ByteReader& in) {
  const auto type = static_cast<ValueType>(in.byte() - 1);
  if (type < ValueType::kTop) return type;
  in.reject();
  return ValueType::kNil;
}

std::string_view read_through_zero(ByteReader& in) {
  const std::string_view text = in.bytes(in.rest().find(kEnd));
  in.byte();
  return text;
}

// A text with zero bytes is put together in `unescaped`. Any other stays where it is.
ValueView read_scalar(ByteReader& in, ValueType type, std::string& unescaped) {
  if (type == ValueType::kNil) return {};
  if (!is_text(type)) return {type, in.big_endian<std::int64_t>() ^ INT64_MIN};
  const std::string_view text = read_through_zero(in);
  if (!in.rest().starts_with(kEscape)) return {type, text};
  unescaped = text;
  while (in.rest().starts_with(kEscape)) {
    in.byte();
    unescaped.append(1, kEnd).append(read_through_zero(in));
  }
  return {type, unescaped};
}

void skip_scalar(ByteReader& in, ValueType type) {
  if (is_text(type)) {
    for (read_through_zero(in); in.rest().starts_with(kEscape); read_through_zero(in)) in.byte();
  } else if (type != ValueType::kNil) {
    in.bytes(sizeof(std::int64_t));
  }
}

ValueView read_nested_tuple(ByteReader& in) {
  const std::string_view start = in.rest();
  for (std::size_t depth = 1; depth > 0 && !in.rest().empty();) {
    if (in.rest().front() == kEnd) {
      in.byte();
      --depth;
    } else if (const ValueType type = read_type(in); type == ValueType::kTuple) {
      ++depth;
    } else {
      skip_scalar(in, type);
    }
  }
  return {ValueType::kTuple, start.substr(0, start.size() - in.rest().size() - 1)};
}

}  // namespace

Value make_tuple_value(std::span<const ValueView> items) {
  std::string text;
  for (const ValueView item : items) put_item(text, item);
  return {ValueType::kTuple, std::move(text)};
}

Value tuple_of_values(std::span<const Value> items) {
  std::string text;
  for (const Value& item : items) put_item(text, item);
  return {ValueType::kTuple, std::move(text)};
}

std::vector<Value> tuple_items(ValueView tuple) {
  std::vector<Value> items;
  for (TupleReader reader(tuple); const auto item = reader.next();) items.emplace_back(*item);
  return items;
}

std::optional<ValueView> TupleReader::next() {
  if (in_.rest().empty()) return std::nullopt;
  const ValueType type = read_type(in_);
  return type == ValueType::kTuple ? read_nested_tuple(in_) : read_scalar(in_, type, unescaped_);
}

bool is_tuple_of(ValueView tuple, bool (*accepts)(ValueView), std::size_t max_nesting) {
  ByteReader in(tuple.text());
  std::string unescaped;
  std::size_t depth = 1;
  while (!in.rest().empty()) {
    if (in.rest().front() == kEnd) {
      in.byte();
      if (--depth == 0) return false;
    } else if (const ValueType type = read_type(in); type == ValueType::kTuple) {
      if (++depth > max_nesting) return false;
    } else if (!accepts(read_scalar(in, type, unescaped))) {
      return false;
    }
  }
  return in.ok() && depth == 1;
}

}  // namespace varve
