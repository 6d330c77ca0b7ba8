#include "net/postgres/connection.h"

#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <vector>

namespace varve::net {
namespace {

using transfer::ForeignCell;
using Handle = std::unique_ptr<PGconn, void (*)(PGconn*)>;
using Reply = std::unique_ptr<PGresult, void (*)(PGresult*)>;

constexpr const char* kPlace = "PostgreSQL";

std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

// libpq's own complaints quote the URL. And where a password holds a bare / or @, it takes the
// pieces for a host, a port or a database, and quotes those.
Status check_url(const std::string& url) {
  const std::string_view rest = std::string_view(url).substr(url.find("//") + 2);
  const std::size_t at = rest.rfind('@');
  const bool clear = at == std::string_view::npos || rest.find_first_of("@/?") == at;
  PQconninfoOption* parsed = PQconninfoParse(url.c_str(), nullptr);
  const bool good = clear && parsed != nullptr;
  PQconninfoFree(parsed);
  if (good) return {};
  return fail(Code::kInvalid, "the URL is malformed", kPlace,
              "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for @, %2F for /, "
              "%3F for ? and %25 for % within its parts, or set PGPASSWORD");
}

class Connection final : public transfer::PostgresConnection {
 public:
  explicit Connection(Handle handle) : handle_(std::move(handle)) {}

  Status run(const std::string& sql, const transfer::ForeignTable::RowVisitor& visit) override {
    if (PQsendQuery(handle_.get(), sql.c_str()) == 0) return failure(nullptr);
    PQsetSingleRowMode(handle_.get());
    Status status;
    while (const Reply reply{PQgetResult(handle_.get()), PQclear}) {
      if (!status) continue;
      if (PQresultStatus(reply.get()) == PGRES_FATAL_ERROR) status = failure(reply.get());
      for (int row = 0; status && row < PQntuples(reply.get()); ++row) {
        status = visit(cells_of(*reply, row));
      }
    }
    return status;
  }

 private:
  std::span<const ForeignCell> cells_of(const PGresult& reply, int row) {
    cells_.assign(static_cast<std::size_t>(PQnfields(&reply)), {});
    for (int column = 0; column < std::ssize(cells_); ++column) {
      if (PQgetisnull(&reply, row, column) != 0) continue;
      cells_[column] = {.kind = ForeignCell::Kind::kLiteral,
                        .bytes = {PQgetvalue(&reply, row, column),
                                  static_cast<std::size_t>(PQgetlength(&reply, row, column))}};
    }
    return cells_;
  }

  [[nodiscard]] std::unexpected<Error> failure(const PGresult* reply) const {
    const char* said = PQresultErrorField(reply, PG_DIAG_MESSAGE_PRIMARY);
    if (said != nullptr) return fail(Code::kInvalid, said, kPlace);
    return fail(Code::kUnavailable, first_line(PQerrorMessage(handle_.get())), kPlace);
  }

  Handle handle_;
  std::vector<ForeignCell> cells_;
};

}  // namespace

bool is_postgres_url(std::string_view text) {
  return text.starts_with("postgresql://") || text.starts_with("postgres://");
}

Result<std::shared_ptr<transfer::PostgresConnection>> connect_postgres(const std::string& url) {
  VARVE_TRY(check_url(url));
  // The URL comes last, and so may override the others.
  const std::array<const char*, 4> names = {"fallback_application_name", "connect_timeout",
                                            "dbname"};
  const std::array<const char*, 4> values = {"varve", "30", url.c_str()};
  Handle handle(PQconnectdbParams(names.data(), values.data(), 1), PQfinish);
  if (PQstatus(handle.get()) != CONNECTION_OK) {
    return fail(Code::kUnavailable, first_line(PQerrorMessage(handle.get())), kPlace,
                "check the URL; a password may also come from PGPASSWORD or ~/.pgpass");
  }
  return std::make_shared<Connection>(std::move(handle));
}

}  // namespace varve::net
