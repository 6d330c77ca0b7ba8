#include "transfer/column_type.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <array>

namespace varve::transfer {
namespace {

struct TypeAlias {
  std::string_view name;
  ValueType type;
  std::string_view sql_type;
};

constexpr auto kTypeAliases = std::to_array<TypeAlias>({
    {"date", ValueType::kInstant, "date"},
    {"json", ValueType::kString, "jsonb"},
    {"jsonb", ValueType::kString, "jsonb"},
    {"text", ValueType::kString, ""},
    {"int", ValueType::kLong, ""},
    {"integer", ValueType::kLong, ""},
    {"decimal", ValueType::kBigdec, ""},
    {"numeric", ValueType::kBigdec, ""},
    {"float", ValueType::kDouble, ""},
    {"real", ValueType::kDouble, ""},
    {"bool", ValueType::kBoolean, ""},
    {"timestamp", ValueType::kInstant, ""},
    {"datetime", ValueType::kInstant, ""},
});

}  // namespace

Result<ColumnType> parse_column_type(std::string_view name) {
  std::string word = absl::AsciiStrToLower(std::string(name));
  const bool many = word.ends_with("[]");
  if (many) word.resize(word.size() - 2);
  for (const TypeAlias& alias : kTypeAliases) {
    if (alias.name == word) return ColumnType{alias.type, std::string(alias.sql_type), many};
  }
  const ValueType type = type_named(word).value_or(ValueType::kNil);
  if (type != ValueType::kNil && type != ValueType::kRef && type < ValueType::kTuple) {
    return ColumnType{type, "", many};
  }
  return fail(Code::kInvalid, fmt::format("\"{}\" is not a type", name), "--type",
              "use string, long, bigint, bigdec, double, boolean, date, instant, uuid, keyword, "
              "bytes or json, with [] after it for many values");
}

std::string column_type_name(const ColumnType& type) {
  std::string_view name = type_name(type.type);
  for (const TypeAlias& alias : kTypeAliases) {
    if (!type.sql_type.empty() && alias.type == type.type && alias.sql_type == type.sql_type) {
      name = alias.name;
      break;
    }
  }
  return fmt::format("{}{}", name, type.many ? "[]" : "");
}

}  // namespace varve::transfer
