#include "sync/device_sql.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "edn/syntax.h"
#include "model/convert.h"

namespace varve::sync {
namespace {

using SqlColumn = stored::Layout::Column;
using SqlStatement = stored::Migration::Statement;

// The keywords that SQLite does not also take for a column's name.
constexpr std::string_view kReservedWords =
    " add all alter and as autoincrement between case cast check collate commit constraint create"
    " current_date current_time current_timestamp default deferrable delete distinct drop else"
    " escape except exists foreign from group having in index insert intersect into is isnull join"
    " limit not nothing notnull null on or order primary raise references returning select set"
    " table then to transaction union unique update using values when where ";
// Every JavaScript object has these.
constexpr std::string_view kObjectMembers =
    " __proto__ constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString"
    " toString valueOf ";

bool is_among(std::string_view words, std::string_view word) {
  return words.contains(fmt::format(" {} ", word));
}

std::string lower_case(std::string_view name) { return absl::AsciiStrToLower(std::string(name)); }

std::unexpected<Error> unusable_name(std::string_view name, std::string_view why) {
  return fail(Code::kInvalid, fmt::format("devices cannot use the name {}: {}",
                                          excerpt(ValueView::string(name)), why));
}

Status check_identifier(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '_' || c > 127;
  };
  if (name.empty() || edn::is_digit(name[0]) || !std::ranges::all_of(name, allowed)) {
    return unusable_name(name, "they take letters, digits and _, and no digit first");
  }
  if (is_among(kObjectMembers, name)) return unusable_name(name, "JavaScript has a use for it");
  return {};
}

std::string_view sqlite_type_of(std::string_view type) {
  return type == "jsonb" ? "TEXT_JSON" : storage_class_of(type);
}

// Names have passed the checks above, so they hold no quotation mark.
std::string column_sql(const SqlColumn& column, bool in_key) {
  std::string sql = fmt::format(R"("{}" {}{})", column.name(), sqlite_type_of(column.type()),
                                in_key ? " NOT NULL" : "");
  if (column.parent().empty()) return sql;
  sql += fmt::format(R"( REFERENCES "{}" ("{}"))", column.parent(), column.parent_key());
  if (column.cascades()) sql += " ON DELETE CASCADE";
  if (column.nullifies()) sql += " ON DELETE SET NULL";
  return sql;
}

// Neither UNIQUE nor, beyond the key, NOT NULL: a device applies rows one by one, and would lose a
// transaction that broke one on the way. Without a rowid, a missing key is an error, not a guess.
std::string create_table_sql(const stored::Layout::Table& table) {
  std::string sql = fmt::format("CREATE TABLE \"{}\" (\n", table.name());
  for (int i = 0; i < table.columns_size(); ++i) {
    const bool in_key = std::ranges::count(table.key(), static_cast<std::uint32_t>(i)) > 0;
    sql += fmt::format("  {},\n", column_sql(table.columns(i), in_key));
  }
  std::vector<std::string> key;
  for (const int part : table.key()) key.push_back('"' + table.columns(part).name() + '"');
  return sql + fmt::format("  PRIMARY KEY ({})\n) WITHOUT ROWID;", fmt::join(key, ", "));
}

}  // namespace

Status check_device_table_name(std::string_view name) {
  VARVE_TRY(check_identifier(name));
  const std::string lower = lower_case(name);
  if (!lower.starts_with("sqlite_") && !lower.starts_with("_electric")) return {};
  return unusable_name(name, "it is reserved for their own tables");
}

Status check_device_column_name(std::string_view name) {
  VARVE_TRY(check_identifier(name));
  if (!is_among(kReservedWords, lower_case(name))) return {};
  return unusable_name(name, "it is a keyword of SQLite, and the client does not quote it");
}

bool same_device_name(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
}

const char* storage_class_of(std::string_view type) {
  if (type == "bool" || type.starts_with("int")) return "INTEGER";
  if (type.starts_with("float")) return "REAL";
  return type == "bytea" ? "BLOB" : "TEXT";
}

stored::Migration::Step migration_step(const stored::Layout::Table* before,
                                       const stored::Layout::Table& after) {
  stored::Migration::Step step;
  const auto add = [&step](SqlStatement::Kind kind, std::string sql) {
    SqlStatement& statement = *step.add_statements();
    statement.set_kind(kind);
    statement.set_sql(std::move(sql));
  };
  if (before == nullptr) add(SqlStatement::CREATE_TABLE, create_table_sql(after));
  for (int i = 0; i < after.columns_size(); ++i) {
    const SqlColumn& column = after.columns(i);
    const bool is_new = before == nullptr || i >= before->columns_size();
    if (is_new && before != nullptr) {
      add(SqlStatement::ADD_COLUMN, fmt::format(R"(ALTER TABLE "{}" ADD COLUMN {};)", after.name(),
                                                column_sql(column, false)));
    }
    if (column.indexed() && (is_new || !before->columns(i).indexed())) {
      add(SqlStatement::CREATE_INDEX,
          fmt::format(R"(CREATE INDEX "{0}.{1}" ON "{0}" ("{1}");)", after.name(), column.name()));
    }
  }
  stored::Layout::Table& table = *step.mutable_table() = after;
  table.clear_read();
  table.clear_write();
  return step;
}

}  // namespace varve::sync
