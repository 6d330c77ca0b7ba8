#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace varve::connectors {

enum class Type : std::uint8_t {
  kBoolean,
  kSmallint,
  kInteger,
  kBigint,
  kReal,
  kDouble,
  kNumeric,
  kTimestamptz,
  kTimestamp,
  kDate,
  kTime,
  kUuid,
  kText,
  kJson,
  kJsonb,
  kBytes,
};

// Types go by their names in PostgreSQL.
std::string_view name_of(Type type);
std::optional<Type> type_named(std::string_view name);

struct Column {
  std::string name;
  Type type = Type::kText;
  bool any_json = false;  // it keeps any value as its JSON, rather than a string as it is
  bool is_clock = false;  // the runtime's own time of publication, which may lose its nanoseconds
  // Where a loaded document has it. Nowhere, if it only repeats a part of another column.
  std::optional<std::string> property;
  bool shows_null = false;  // a loaded document has null for NULL, rather than nothing
};

struct TableName {
  std::string schema;  // empty in SQLite
  std::string name;

  [[nodiscard]] std::string sql() const;
};

// What one binding keeps in the destination.
struct Table {
  TableName name;
  std::vector<Column> columns;  // the keys, then the values, as tuples have them
  std::size_t key_count = 0;
  bool delta = false;  // every change is appended, and there is no primary key
  std::uint32_t backfill = 0;

  [[nodiscard]] std::span<const Column> keys() const { return {columns.data(), key_count}; }
  [[nodiscard]] std::span<const Column> values() const {
    return std::span(columns).subspan(key_count);
  }
};

// `pattern` for each column, with its SQL name for {0} and its number, from 1, for {1}.
std::string each_column(std::span<const Column> columns, std::string_view pattern,
                        std::string_view separator = ", ");

// The clause that makes an INSERT replace the row that has its key.
std::string on_conflict_update(const Table& table);

// A name for a message: in quotes, unless it is a plain word.
std::string shown(std::string_view name);

}  // namespace varve::connectors
