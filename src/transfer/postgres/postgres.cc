#include "transfer/postgres/postgres.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/escape.h"

namespace varve::transfer {
namespace postgres {
namespace {

// These fix how values are spelled, and turn a policy that would hide rows into an error.
constexpr const char* kBegin = R"(
  BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
  SET LOCAL search_path = pg_catalog; SET LOCAL client_encoding = 'UTF8';
  SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL TimeZone = 'UTC'; SET LOCAL IntervalStyle = iso_8601;
  SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL row_security = off;
  SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
  SET LOCAL cursor_tuple_fraction = 1)";

// A partition's rows are read through its parent.
constexpr const char* kRelations = R"(
  SELECT c.oid, n.nspname, c.relname, c.relkind,
    has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
    AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  ORDER BY n.nspname <> 'public', c.oid)";

// Each of these gives a table's oid first. A domain counts as the type beneath it.
constexpr const char* kColumns = R"(
  WITH RECURSIVE base(type, root) AS (
    SELECT oid, oid FROM pg_type WHERE typtype <> 'd'
    UNION ALL SELECT t.oid, b.root FROM pg_type t JOIN base b ON t.typbasetype = b.type)
  SELECT a.attrelid, a.attname,
    CASE WHEN t.typcategory = 'A' THEN '[]'
         WHEN t.typnamespace = 'pg_catalog'::regnamespace THEN t.typname END,
    format_type(a.atttypid, a.atttypmod), a.attnotnull OR d.typnotnull,
    CASE WHEN a.attgenerated <> '' THEN 'formula'
         WHEN a.atthasdef OR a.attidentity <> '' THEN 'default' END,
    d.typtype = 'd'
  FROM pg_attribute a JOIN base b ON b.type = a.atttypid
    JOIN pg_type t ON t.oid = b.root JOIN pg_type d ON d.oid = a.atttypid
  WHERE a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attrelid, a.attnum)";
constexpr const char* kReferences = R"(
  SELECT c.conrelid, c.oid, c.confrelid, f.attname, t.attname,
    CASE c.confdeltype WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL'
                       WHEN 'd' THEN 'SET DEFAULT' END
  FROM pg_constraint c CROSS JOIN unnest(c.conkey, c.confkey) WITH ORDINALITY k(own, other, place)
    JOIN pg_attribute f ON (f.attrelid, f.attnum) = (c.conrelid, k.own)
    JOIN pg_attribute t ON (t.attrelid, t.attnum) = (c.confrelid, k.other)
  WHERE c.contype = 'f' AND c.conparentid = 0 ORDER BY c.oid, k.place)";
constexpr const char* kPlainUniques = R"(
  SELECT i.indrelid, i.indexrelid, i.indisprimary, a.attname
  FROM pg_index i CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(own, place)
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, k.own)
  WHERE i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
    AND k.place <= i.indnkeyatts ORDER BY i.indexrelid, k.place)";
constexpr const char* kLeftOut = R"(
  SELECT conrelid, CASE contype WHEN 'c' THEN 'the CHECK constraint '
                                ELSE 'the exclusion constraint ' END || conname
  FROM pg_constraint WHERE contype IN ('c', 'x')
  UNION ALL SELECT indrelid, CASE WHEN indisunique THEN 'the unique index ' ELSE 'the index ' END
    || relname || CASE WHEN indisunique THEN '; it has a condition or an expression' ELSE '' END
  FROM pg_index JOIN pg_class ON oid = indexrelid
  WHERE indisvalid AND NOT indisexclusion
    AND (NOT indisunique OR indpred IS NOT NULL OR indexprs IS NOT NULL)
  UNION ALL SELECT tgrelid, 'the trigger ' || tgname FROM pg_trigger WHERE NOT tgisinternal
  UNION ALL SELECT polrelid, 'the policy ' || polname FROM pg_policy
  ORDER BY 1, 2)";

struct KnownType {
  std::string_view name;
  ValueType type;
  std::string_view sql_type;
};

constexpr auto kKnownTypes = std::to_array<KnownType>({
    {"bool", ValueType::kBoolean},
    {"int2", ValueType::kLong},
    {"int4", ValueType::kLong},
    {"int8", ValueType::kLong},
    {"oid", ValueType::kLong},
    {"float4", ValueType::kDouble},
    {"float8", ValueType::kDouble},
    {"numeric", ValueType::kBigdec},
    {"money", ValueType::kBigdec},
    {"date", ValueType::kInstant, "date"},
    {"timestamp", ValueType::kInstant},
    {"timestamptz", ValueType::kInstant},
    {"uuid", ValueType::kUuid},
    {"bytea", ValueType::kBytes},
    {"json", ValueType::kString, "jsonb"},
    {"jsonb", ValueType::kString, "jsonb"},
    {"[]", ValueType::kString, "jsonb"},
    {"text", ValueType::kString},
    {"varchar", ValueType::kString},
    {"bpchar", ValueType::kString},
    {"name", ValueType::kString},
});

using Row = std::vector<std::string>;

Status ignore_row(std::span<const ForeignCell> /*cells*/) { return {}; }

// Through a cursor, so that a reading which stops early has few rows to skip.
Status stream(PostgresConnection& connection, const std::string& query,
              const ForeignTable::RowVisitor& visit) {
  VARVE_TRY(connection.run("DECLARE reading NO SCROLL CURSOR FOR " + query, ignore_row));
  Status status;
  for (bool more = true; status && std::exchange(more, false);) {
    status = connection.run("FETCH 10000 FROM reading", [&](std::span<const ForeignCell> cells) {
      more = true;
      return visit(cells);
    });
  }
  const Status closed = connection.run("CLOSE reading", ignore_row);
  return status ? closed : status;
}

class Catalog {
 public:
  explicit Catalog(std::shared_ptr<PostgresConnection> connection)
      : connection_(std::move(connection)) {}

  Result<ForeignDatabase> read(const ForeignOptions& options);

 private:
  struct Relation {
    ForeignTable table;
    std::string from;                      // as a query names it
    std::vector<std::string> expressions;  // that read its columns
  };

  Status for_each_row(const char* sql, const std::function<void(const Row&)>& visit);
  // Skips the rows that are about other relations than ours.
  Status for_each_table_row(const char* sql, void (Catalog::*add)(Relation&, const Row&));
  void add_relation(const Row& row);
  void add_column(Relation& relation, const Row& row);
  void add_reference(Relation& relation, const Row& row);
  void add_unique(Relation& relation, const Row& row);
  void add_left_out(Relation& relation, const Row& row) { relation.table.leave_out(row[1]); }
  [[nodiscard]] ForeignTable finish(Relation relation) const;

  std::shared_ptr<PostgresConnection> connection_;
  std::vector<Relation> relations_;
  std::map<std::string, std::size_t> by_oid_;
  std::string last_oid_;  // of the constraint or index whose columns are being added
  std::vector<std::string> readable_;
  std::vector<std::string> notes_;
};

Status Catalog::for_each_row(const char* sql, const std::function<void(const Row&)>& visit) {
  return connection_->run(sql, [&](std::span<const ForeignCell> cells) {
    Row row;
    for (const ForeignCell& cell : cells) row.emplace_back(cell.bytes);
    visit(row);
    return Status();
  });
}

Status Catalog::for_each_table_row(const char* sql, void (Catalog::*add)(Relation&, const Row&)) {
  last_oid_.clear();
  return for_each_row(sql, [&](const Row& row) {
    const auto found = by_oid_.find(row[0]);
    if (found != by_oid_.end()) (this->*add)(relations_[found->second], row);
  });
}

void Catalog::add_relation(const Row& row) {
  const std::string name = row[1] == "public" ? row[2] : row[1] + '.' + row[2];
  if (row[3] != "r" && row[3] != "p") {
    return notes_.push_back(
        fmt::format("not carried over: the {} {}", row[3] == "f" ? "foreign table" : "view", name));
  }
  by_oid_[row[0]] = relations_.size();
  // A table that inherits from this one is imported by itself.
  relations_.push_back(
      {{name, "PostgreSQL table " + name},
       fmt::format("{}{}.{}", row[3] == "r" ? "ONLY " : "", sql_name(row[1]), sql_name(row[2]))});
  if (row[4] == "t") readable_.push_back(relations_.back().from);
}

void Catalog::add_column(Relation& relation, const Row& row) {
  const std::string& name = row[1];
  const std::string& type = row[2];
  ForeignTable& table = relation.table;
  ForeignColumn column{.name = name, .required = row[4] == "t"};
  const auto* known = std::ranges::find(kKnownTypes, type, &KnownType::name);
  if (known != kKnownTypes.end())
    column.types.push_back({known->type, std::string(known->sql_type)});
  // For NaN, infinity, years before Christ, and every type that Varve lacks.
  column.types.push_back({ValueType::kString});
  table.columns.push_back(std::move(column));

  std::string expression = sql_name(name);
  if (type == "money") expression += "::numeric";
  if (type == "[]") expression = fmt::format("to_jsonb({})", expression);
  relation.expressions.push_back(std::move(expression));

  if (known == kKnownTypes.end() || type == "[]") {
    table.leave_out(fmt::format("the type {} of {}; its values are, as {}", row[3], name,
                                type == "[]" ? "JSON" : "text"));
  } else if (row[6] == "t") {
    table.leave_out(fmt::format("the domain {} of {}", row[3], name));
  }
  if (type == "timestamp") table.notes.push_back(name + " has no time zone, and is read as UTC");
  if (!row[5].empty()) table.leave_out(fmt::format("the {} of {}", row[5], name));
}

void Catalog::add_reference(Relation& relation, const Row& row) {
  std::vector<ForeignReference>& references = relation.table.references;
  if (std::exchange(last_oid_, row[1]) != row[1]) {
    const auto target = by_oid_.find(row[2]);
    references.push_back(
        {.table = target == by_oid_.end() ? "a partition" : relations_[target->second].table.name,
         .on_delete = row[5]});
  }
  references.back().columns.push_back(row[3]);
  references.back().targets.push_back(row[4]);
}

void Catalog::add_unique(Relation& relation, const Row& row) {
  ForeignTable& table = relation.table;
  if (row[2] == "t") return table.key.push_back(row[3]);
  if (std::exchange(last_oid_, row[1]) != row[1]) table.uniques.emplace_back();
  if (std::ranges::count(table.uniques.back(), row[3]) == 0) table.uniques.back().push_back(row[3]);
}

ForeignTable Catalog::finish(Relation relation) const {
  std::vector<std::string> order;
  for (const std::string& part : relation.table.key) order.push_back("t." + sql_name(part));
  if (order.empty()) order = {"t.tableoid", "t.ctid"};
  const std::string rest =
      fmt::format("FROM {} t ORDER BY {}", relation.from, fmt::join(order, ", "));
  relation.table.read = [connection = connection_, expressions = std::move(relation.expressions),
                         rest](ForeignTable::Places columns, const auto& visit) {
    return stream(*connection, fmt::format("SELECT {} {}", sql_list(expressions, columns), rest),
                  visit);
  };
  return std::move(relation.table);
}

Result<ForeignDatabase> Catalog::read(const ForeignOptions& options) {
  VARVE_TRY(connection_->run(kBegin, ignore_row));
  VARVE_TRY(for_each_row(kRelations, [&](const Row& row) { add_relation(row); }));
  // A snapshot does not hide TRUNCATE or ALTER TABLE, so they must wait.
  for (const std::string& table : readable_) {
    VARVE_TRY(connection_->run("LOCK TABLE " + table + " IN ACCESS SHARE MODE", ignore_row));
  }
  VARVE_TRY(for_each_table_row(kColumns, &Catalog::add_column));
  VARVE_TRY(for_each_table_row(kReferences, &Catalog::add_reference));
  VARVE_TRY(for_each_table_row(kPlainUniques, &Catalog::add_unique));
  VARVE_TRY(for_each_table_row(kLeftOut, &Catalog::add_left_out));
  std::vector<ForeignTable> tables;
  for (Relation& relation : relations_) {
    if (relation.table.columns.empty()) {
      notes_.push_back("not carried over: the table " + relation.table.name +
                       "; it has no columns");
    } else {
      tables.push_back(finish(std::move(relation)));
    }
  }
  return ForeignDatabase{inputs_of(std::move(tables), options), notes_};
}

}  // namespace
}  // namespace postgres

Result<ForeignDatabase> open_postgres(std::shared_ptr<PostgresConnection> connection,
                                      const ForeignOptions& options) {
  return postgres::Catalog(std::move(connection)).read(options);
}

}  // namespace varve::transfer
