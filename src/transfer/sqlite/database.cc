#include "transfer/sqlite/database.h"

#include <sqlite3.h>

namespace varve::transfer::sqlite {
namespace {

constexpr int kPatienceMillis = 5000;  // for a writer that has the file locked

ForeignCell cell_at(sqlite3_stmt* statement, int column) {
  using Kind = ForeignCell::Kind;
  const auto bytes = [&](Kind kind, const void* data) {
    const auto size = static_cast<std::size_t>(sqlite3_column_bytes(statement, column));
    return ForeignCell{.kind = kind, .bytes = {static_cast<const char*>(data), size}};
  };
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
      return {.kind = Kind::kInteger, .integer = sqlite3_column_int64(statement, column)};
    case SQLITE_FLOAT:
      return {.kind = Kind::kReal, .real = sqlite3_column_double(statement, column)};
    case SQLITE_TEXT:
      return bytes(Kind::kText, sqlite3_column_text(statement, column));
    case SQLITE_BLOB:
      return bytes(Kind::kBlob, sqlite3_column_blob(statement, column));
    default:
      return {};
  }
}

}  // namespace

void Database::Close::operator()(sqlite3* handle) const { sqlite3_close(handle); }

Result<std::shared_ptr<Database>> Database::open(const std::string& path) {
  auto database = std::make_shared<Database>();
  database->path_ = path;
  // A bare name could be taken for a URI, or for ":memory:".
  const std::string file = path.starts_with('/') ? path : "./" + path;
  sqlite3* handle = nullptr;
  const int opened =
      sqlite3_open_v2(file.c_str(), &handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
  database->handle_.reset(handle);
  if (opened != SQLITE_OK) return database->last_error();
  sqlite3_busy_timeout(handle, kPatienceMillis);
  // The file is someone else's, and a name in double quotes must never pass for a string.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  VARVE_TRY(database->rows("BEGIN"));
  VARVE_TRY(database->rows("SELECT count(*) FROM sqlite_schema"));
  return database;
}

std::unexpected<Error> Database::last_error() const {
  const std::string cause = sqlite3_errmsg(handle_.get());
  switch (sqlite3_errcode(handle_.get())) {
    case SQLITE_BUSY:
      return fail(Code::kBusy, cause, path_, "try again when its writer is done");
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return fail(Code::kDamaged, cause, path_, "check it with SQLite's PRAGMA integrity_check");
    default:
      return fail(Code::kIo, cause, path_);
  }
}

Status Database::for_each_row(const std::string& sql, std::string_view argument,
                              const ForeignTable::RowVisitor& visit) const {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
    return last_error();
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  if (sqlite3_bind_parameter_count(statement) != 0 &&
      sqlite3_bind_text64(statement, 1, argument.data(), argument.size(), SQLITE_STATIC,
                          SQLITE_UTF8) != SQLITE_OK) {
    return last_error();
  }
  std::vector<ForeignCell> cells(static_cast<std::size_t>(sqlite3_column_count(statement)));
  int step = 0;
  while ((step = sqlite3_step(statement)) == SQLITE_ROW) {
    for (std::size_t i = 0; i < cells.size(); ++i)
      cells[i] = cell_at(statement, static_cast<int>(i));
    VARVE_TRY(visit(cells));
  }
  return step == SQLITE_DONE ? Status() : last_error();
}

Result<Database::Rows> Database::rows(const std::string& sql, std::string_view argument) const {
  Rows all;
  VARVE_TRY(for_each_row(sql, argument, [&](std::span<const ForeignCell> cells) {
    all.emplace_back();
    for (const ForeignCell& cell : cells) {
      const bool is_integer = cell.kind == ForeignCell::Kind::kInteger;
      all.back().push_back(is_integer ? std::to_string(cell.integer) : std::string(cell.bytes));
    }
    return Status();
  }));
  return all;
}

}  // namespace varve::transfer::sqlite
