#include "edn/syntax.h"
#include "net/http/api/answer.h"
#include "net/http/api/handlers.h"
#include "net/http/api/request.h"
#include "service/host_writes.h"
#include "service/json/coercion.h"
#include "service/row_requests.h"

namespace varve::net::api {
namespace {

using edn::Form;
using service::RowEdits;

// All of a write but its forms or rows.
Result<service::Write> begin_write(const HttpCall& call) {
  const HttpRequest& request = call.request;
  Members url(request);
  service::Write write{.database = path_argument(call, "db"),
                       .expected_basis = url.count("expected_basis"),
                       .key = std::string(request.header("idempotency-key")),
                       .author = call.caller->name};
  VARVE_TRY(url.finish());
  if (!edn::is_utf8(write.key) ||
      (write.key.empty() && request.headers.contains("idempotency-key"))) {
    return fail(Code::kInvalid, "the Idempotency-Key is empty, or is not UTF-8", {},
                "use a new UUID for each write");
  }
  // Ignoring it would make a write that was meant to be conditional.
  if (request.headers.contains("if-match") || request.headers.contains("if-none-match")) {
    return fail(Code::kInvalid, "a write takes no If-Match or If-None-Match", {},
                "use the parameter expected_basis, or :db/cas in a transaction");
  }
  return write;
}

Result<HttpResponse> respond_with(const HttpCall& call, Result<service::Commit> outcome) {
  VARVE_ASSIGN(const service::Commit commit, std::move(outcome));
  std::vector<Form> tempids;
  for (const auto& [name, entity] : commit.tempids) {
    tempids.push_back(Form::string(name));
    tempids.push_back(count_form(raw(entity)));
  }
  return respond(call.request, {{"t", count_form(commit.t)},
                                {"instant", commit.t > 0 ? instant_form(commit.instant) : Form()},
                                {"tempids", Form::map(std::move(tempids))},
                                {"datoms", count_form(commit.datoms)},
                                {"repeated", Form::boolean(commit.repeated)}});
}

Result<HttpResponse> edit_rows(
    const service::Host& host, const HttpCall& call,
    const std::function<Status(const table::TableView&, RowEdits&)>& edit) {
  VARVE_ASSIGN(service::Write begun, begin_write(call));
  const auto fill = [&](const Db& db, service::Write& write) -> Status {
    VARVE_ASSIGN(const table::TableView view, table::open_table(db, path_argument(call, "table")));
    RowEdits edits(view, notation_of_body(call.request), host.engine.options().limits);
    VARVE_TRY(edit(view, edits));
    VARVE_ASSIGN(RowBatch rows, edits.finish());
    write.rows = std::make_shared<const RowBatch>(std::move(rows));
    return {};
  };
  return respond_with(call,
                      service::commit_write(host, std::move(begun), fill, *call.request.stop));
}

Result<HttpResponse> upsert_row(const service::Host& host, const HttpCall& call,
                                RowEdits::Omitted omitted) {
  const Limits& limits = host.engine.options().limits;
  VARVE_ASSIGN(const Form row, read_body(call.request, limits));
  return edit_rows(host, call, [&](const table::TableView& view, RowEdits& edits) -> Status {
    VARVE_ASSIGN(const auto key, service::read_row_key(view, path_argument(call, "key"), limits));
    return edits.upsert(row, omitted, key);
  });
}

// Puts "upsert[2]" before an error's place.
Status within_list(std::string_view list, std::size_t index, Status status) {
  if (status) return status;
  std::string& place = status.error().place;
  place = std::string(list) + '[' + std::to_string(index) + ']' +
          (place.empty() ? place : ", " + place);
  return status;
}

}  // namespace

Result<HttpResponse> transact(const service::Host& host, const HttpCall& call) {
  const Limits& limits = host.engine.options().limits;
  VARVE_ASSIGN(service::Write begun, begin_write(call));
  if (notation_of_body(call.request) == service::Notation::kEdn) {
    begun.forms = {.bytes = call.request.body, .origin = "body"};
    return respond_with(call, service::commit_write(host, std::move(begun)));
  }
  VARVE_ASSIGN(const Form json, read_body(call.request, limits));
  const auto fill = [&](const Db& db, service::Write& write) -> Status {
    const service::Coercion coercion(db.schema(), limits.max_nesting);
    VARVE_ASSIGN(const Form forms, coercion.transaction(json));
    write.forms = service::source_of(forms, "body");
    return {};
  };
  return respond_with(call,
                      service::commit_write(host, std::move(begun), fill, *call.request.stop));
}

Result<HttpResponse> change_rows(const service::Host& host, const HttpCall& call) {
  VARVE_ASSIGN(const Form body, read_body(call.request, host.engine.options().limits));
  Members members(body, "body");
  const std::span<const Form> rows = members.list("upsert");
  const std::span<const Form> keys = members.list("delete");
  VARVE_TRY(members.finish());
  return edit_rows(host, call, [&](const table::TableView& /*view*/, RowEdits& edits) -> Status {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      VARVE_TRY(within_list("upsert", i, edits.upsert(rows[i], RowEdits::Omitted::kKept)));
    }
    for (std::size_t i = 0; i < keys.size(); ++i) {
      VARVE_TRY(within_list("delete", i, edits.remove(keys[i])));
    }
    return {};
  });
}

Result<HttpResponse> put_row(const service::Host& host, const HttpCall& call) {
  return upsert_row(host, call, RowEdits::Omitted::kCleared);
}

Result<HttpResponse> patch_row(const service::Host& host, const HttpCall& call) {
  return upsert_row(host, call, RowEdits::Omitted::kKept);
}

Result<HttpResponse> delete_row(const service::Host& host, const HttpCall& call) {
  return edit_rows(host, call, [&](const table::TableView& view, RowEdits& edits) -> Status {
    VARVE_ASSIGN(const auto key, service::read_row_key(view, path_argument(call, "key"),
                                                       host.engine.options().limits));
    edits.remove(key);
    return {};
  });
}

}  // namespace varve::net::api
