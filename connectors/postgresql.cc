#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "base/escape.h"
#include "connectors/connector.h"
#include "connectors/json.h"
#include "connectors/postgresql_writer.h"

namespace varve::connectors {
namespace {

// Whatever the database's own settings are. The timeouts are for people, not for a backfill.
constexpr const char* kSessionSettings =
    "SET client_encoding = 'UTF8'; SET DateStyle = 'ISO, YMD'; SET TimeZone = 'UTC'; "
    "SET extra_float_digits = 3; SET bytea_output = 'hex'; SET array_nulls = on; "
    "SET statement_timeout = 0; SET jit = off";

// The first half of the keys of our advisory locks. The second is the sink's hash, or 0 to change
// tables.
constexpr std::int32_t kLockSpace = 0x76617276;

constexpr const char* kColumnsOfTable = R"(
SELECT a.attname,
       replace(replace(format_type(a.atttypid, a.atttypmod), ' without time zone', ''),
               ' with time zone', 'tz'),
       array_position(k.conkey, a.attnum),
       EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND conname = $2)
FROM pg_class c
LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
WHERE c.oid = to_regclass($1)
ORDER BY 3)";

// A writer that froze in a transaction would otherwise keep its locks for as long as it likes.
constexpr const char* kEndOtherWriters = R"(
SELECT pg_terminate_backend(pid)
FROM pg_locks l JOIN pg_stat_activity a USING (pid)
WHERE l.locktype = 'advisory' AND l.classid = $1 AND l.objid = $2 AND l.objsubid = 2
  AND a.datname = current_database() AND a.usename = current_user AND pid <> pg_backend_pid())";

std::string_view postgresql_objection_to_table(std::string_view name) {
  if (name.empty()) return "a name in PostgreSQL cannot be empty";
  if (name.contains('\0')) return "a name in PostgreSQL cannot hold NUL";
  return name.size() > 63 ? "PostgreSQL would cut the name to 63 bytes" : "";
}

std::string_view postgresql_objection_to_column(std::string_view name) {
  constexpr std::array kSystemColumns = {"cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"};
  if (std::ranges::count(kSystemColumns, name) > 0) {
    return "PostgreSQL keeps this name for a system column";
  }
  return postgresql_objection_to_table(name);
}

class Postgresql final : public Destination {
 public:
  Postgresql(net::PostgresClient client, std::string schema, const std::string& sink)
      : client_(std::move(client)), schema_(std::move(schema)) {
    const std::string identity = schema_ + '/' + sink;
    lock_ = std::to_string((XXH32(identity.data(), identity.size(), 0) >> 1) | 1);
  }

  [[nodiscard]] std::string default_schema() const override { return schema_; }

  // IF NOT EXISTS would need the right to create one, even if it does exist.
  Status make_schema(const std::string& schema) override {
    VARVE_ASSIGN(const Texts found, run("SELECT FROM pg_namespace WHERE nspname = $1", {schema}));
    if (found.empty()) VARVE_TRY(run("CREATE SCHEMA " + sql_name(schema), {}));
    return {};
  }

  Result<std::optional<Found>> find(const TableName& table, const std::string& mark) override {
    VARVE_ASSIGN(const Texts columns, run(kColumnsOfTable, {table.sql(), mark}));
    if (columns.empty()) return std::nullopt;
    Found found{.marked = columns[0][3] == "t"};
    for (const auto& column : columns) {
      found.types.emplace(column[0], column[1]);
      if (!column[2].empty()) found.primary_key.push_back(column[0]);
    }
    return found;
  }

  Result<Texts> run(const std::string& sql, const std::vector<std::string>& parameters) override {
    Texts rows;
    VARVE_TRY(query(sql, parameters, [&](net::PostgresClient::Row cells) {
      auto& row = rows.emplace_back();
      for (const auto& cell : cells) row.emplace_back(cell.value_or(""));
      return Status();
    }));
    return rows;
  }

  Status begin(Access access) override {
    if (access == Access::kRead) return query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    if (access == Access::kTakeOver) {
      VARVE_TRY(run(kEndOtherWriters, {std::to_string(kLockSpace), lock_}));
    }
    VARVE_TRY(query(fmt::format(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock_shared({}, {})",
        kLockSpace, lock_)));
    if (access == Access::kWrite) return {};
    // While a change to a table waits for one long reader, all other readers wait behind it.
    return query(fmt::format("SELECT pg_advisory_xact_lock({}, 0); SET LOCAL lock_timeout = '1s'",
                             kLockSpace));
  }

  Status store(const Row& row, Change change) override { return writer_.add(row, change); }

  Status load(const Table& table, std::span<const std::string> keys,
              const CellVisitor& visit) override {
    Row row(table);
    Lines lines;
    for (const std::string& key : keys) {
      VARVE_TRY(row.read_key(key));
      VARVE_TRY(lines.add(row));
    }
    return select(table, fmt::format("JOIN {} ON {}", unnested(table.keys()), same_key(table)),
                  lines.arrays(0, lines.size()), visit);
  }

  Status scan(const Table& table, const CellVisitor& visit) override {
    return select(table, "", {}, visit);
  }

 private:
  Status query(const std::string& sql, std::span<const std::string> parameters = {},
               const net::PostgresClient::RowVisitor& visit = {}) {
    VARVE_TRY(writer_.drain());
    return judged(client_, client_.run(sql, parameters, visit));
  }

  Status select(const Table& table, std::string_view join, std::span<const std::string> parameters,
                const CellVisitor& visit) {
    std::vector<Cell> cells(table.columns.size());
    std::vector<std::string> scratch(cells.size());
    const std::string sql = fmt::format(
        "SELECT {} FROM {} AS t {}", each_column(table.columns, "t.{0}"), table.name.sql(), join);
    return query(sql, parameters, [&](net::PostgresClient::Row row) {
      for (std::size_t i = 0; i < cells.size(); ++i) {
        cells[i] =
            row[i] ? read_postgresql_text(*row[i], table.columns[i].type, scratch[i]) : Cell();
      }
      return visit(cells);
    });
  }

  net::PostgresClient client_;
  PostgresqlWriter writer_{client_};
  std::string schema_;
  std::string lock_;
};

Result<std::unique_ptr<Destination>> connect_postgresql(std::string_view config,
                                                        const std::string& sink, bool /*writes*/) {
  std::string url;
  std::string password;
  std::string schema = "public";
  VARVE_TRY(read_settings(config, "the config",
                          {{.name = "url", .text = &url, .required = true},
                           {.name = "password", .text = &password},
                           {.name = "schema", .text = &schema}}));
  if (const std::string_view why = postgresql_objection_to_table(schema); !why.empty()) {
    return fail(Code::kInvalid, std::string(why), "schema " + shown(schema));
  }
  Result<net::PostgresClient> client = net::PostgresClient::connect(url, password);
  if (!client) {
    return fail(client.error().code, client.error().cause, client.error().place,
                "check the sink's URL and password");
  }
  VARVE_TRY(judged(*client, client->run(kSessionSettings)));
  return std::make_unique<Postgresql>(*std::move(client), std::move(schema), sink);
}

}  // namespace

const Dialect& postgresql() {
  static constexpr Dialect kDialect{
      .config_schema = R"({"type": "object", "title": "PostgreSQL", "x-varve": 1,
  "required": ["url"], "properties": {
  "url": {"type": "string", "title": "postgresql://USER@HOST:PORT/DATABASE"},
  "password": {"type": "string", "title": "Password", "secret": true},
  "schema": {"type": "string", "title": "Schema", "default": "public"}}})",
      .has_schemas = true,
      .type_name = name_of,
      .objection_to_table = postgresql_objection_to_table,
      .objection_to_column = postgresql_objection_to_column,
      .connect = connect_postgresql};
  return kDialect;
}

}  // namespace varve::connectors
