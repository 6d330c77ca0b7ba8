#include "model/tuple.h"

#include "base/bytes.h"
#include "base/limits.h"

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

Value read_scalar(ByteReader& in, ValueType type) {
  if (type == ValueType::kNil) return {};
  if (!is_text(type)) return Value(ValueView(type, in.big_endian<std::int64_t>() ^ INT64_MIN));
  std::string text;
  while (true) {
    text += in.bytes(in.rest().find(kEnd));
    in.byte();
    if (!in.rest().starts_with(kEscape)) return {type, std::move(text)};
    in.byte();
    text += kEnd;
  }
}

Value read_nested_tuple(ByteReader& in) {
  const std::string_view start = in.rest();
  for (std::size_t depth = 1; depth > 0 && !in.rest().empty();) {
    if (in.rest().front() == kEnd) {
      in.byte();
      --depth;
    } else if (const ValueType type = read_type(in); type == ValueType::kTuple) {
      ++depth;
    } else {
      read_scalar(in, type);
    }
  }
  return {ValueType::kTuple, std::string(start.substr(0, start.size() - in.rest().size() - 1))};
}

}  // namespace

Value make_tuple_value(std::span<const ValueView> items) {
  std::string text;
  for (const ValueView item : items) put_item(text, item);
  return {ValueType::kTuple, std::move(text)};
}

std::vector<Value> tuple_items(ValueView tuple) {
  std::vector<Value> items;
  for (ByteReader in(tuple.text()); !in.rest().empty();) {
    const ValueType type = read_type(in);
    items.push_back(type == ValueType::kTuple ? read_nested_tuple(in) : read_scalar(in, type));
  }
  return items;
}

bool is_tuple_of(ValueView tuple, bool (*accepts)(ValueView)) {
  ByteReader in(tuple.text());
  std::size_t depth = 1;
  while (!in.rest().empty()) {
    if (in.rest().front() == kEnd) {
      in.byte();
      if (--depth == 0) return false;
    } else if (const ValueType type = read_type(in); type == ValueType::kTuple) {
      if (++depth > Limits{}.max_nesting) return false;
    } else if (!accepts(read_scalar(in, type))) {
      return false;
    }
  }
  return in.ok() && depth == 1;
}

}  // namespace varve
