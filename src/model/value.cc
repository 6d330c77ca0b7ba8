#include "model/value.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

namespace varve {
namespace {

constexpr std::array<std::string_view, 14> kTypeNames = {
    "nil",    "boolean", "long", "double", "instant", "uuid",  "keyword",
    "string", "bytes",   "ref",  "bigint", "bigdec",  "tuple", "top"};

}  // namespace

std::string_view type_name(ValueType type) { return kTypeNames[raw(type)]; }

std::optional<ValueType> type_named(std::string_view name) {
  for (auto code = raw(ValueType::kBoolean); code < raw(ValueType::kTop); ++code) {
    if (kTypeNames[code] == name) return ValueType{code};
  }
  return std::nullopt;
}

std::uint64_t hash_value(ValueView value) {
  const std::uint64_t seed = raw(value.type());
  if (is_text(value.type())) {
    return XXH3_64bits(value.text().data(), value.text().size()) + seed;
  }
  const std::int64_t word = value.word();
  return XXH3_64bits(&word, sizeof word) + seed;
}

}  // namespace varve
