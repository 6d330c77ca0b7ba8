#include "connectors/table.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/escape.h"
#include "edn/syntax.h"

namespace varve::connectors {
namespace {

constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"boolean", "smallint", "integer", "bigint", "real", "double precision", "numeric",
     "timestamptz", "timestamp", "date", "time", "uuid", "text", "json", "jsonb", "bytea"});
static_assert(kTypeNames.size() == std::to_underlying(Type::kBytes) + 1);

}  // namespace

std::string_view name_of(Type type) { return kTypeNames[std::to_underlying(type)]; }

std::optional<Type> type_named(std::string_view name) {
  const auto* const found = std::ranges::find(kTypeNames, name);
  if (found == kTypeNames.end()) return std::nullopt;
  return static_cast<Type>(found - kTypeNames.begin());
}

std::string TableName::sql() const {
  return schema.empty() ? sql_name(name) : sql_name(schema) + '.' + sql_name(name);
}

std::string each_column(std::span<const Column> columns, std::string_view pattern,
                        std::string_view separator) {
  std::string out;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (i > 0) out += separator;
    out += fmt::format(fmt::runtime(pattern), sql_name(columns[i].name), i + 1);
  }
  return out;
}

std::string on_conflict_update(const Table& table) {
  return fmt::format(
      "ON CONFLICT ({}) DO UPDATE SET {}", each_column(table.keys(), "{0}"),
      each_column(table.values().empty() ? table.keys() : table.values(), "{0} = excluded.{0}"));
}

std::string shown(std::string_view name) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (!name.empty() && std::ranges::all_of(name, is_plain)) return std::string(name);
  std::string out;
  edn::append_quoted(out, name);
  return out;
}

}  // namespace varve::connectors
