#include <array>

#include "db/stats.h"
#include "edn/syntax.h"
#include "net/http/api/answer.h"
#include "net/http/api/handlers.h"
#include "net/http/api/request.h"
#include "service/host_writes.h"
#include "service/json/coercion.h"
#include "service/token_listings.h"

namespace varve::net::api {
namespace {

using edn::Form;

Form caller_form(const auth::Principal& caller) {
  constexpr auto kRightNames = std::to_array({"none", "read", "write", "admin"});
  std::vector<Form> grants;
  for (const auto& [database, right] : caller.grants) {
    grants.push_back(Form::string(database));
    grants.push_back(Form::string(kRightNames[raw(right)]));
  }
  return record_form(
      {{"name", text_or_nil(caller.name)}, {"grants", Form::map(std::move(grants))}});
}

Result<service::Source> first_schema(const HttpRequest& request, const Limits& limits) {
  if (request.body.empty()) return service::Source();
  VARVE_ASSIGN(const Form body, read_body(request, limits));
  Members members(body, "body");
  const std::span<const Form> maps = members.list("schema");
  VARVE_TRY(members.finish());
  Form schema = Form::vector({maps.begin(), maps.end()});
  if (notation_of_body(request) == service::Notation::kJson) {
    const Schema built_in;
    VARVE_ASSIGN(schema, service::Coercion(built_in, limits.max_nesting).transaction(schema));
  }
  return service::source_of(schema, "schema");
}

}  // namespace

Result<HttpResponse> get_status(const service::Host& host, const HttpCall& call) {
  VARVE_TRY(Members(call.request).finish());
  service::ServerStatus status = service::server_status(host, call.caller);
  status.trouble.resize(edn::valid_utf8_prefix(status.trouble));
  return respond(call.request, {{"role", Form::string(status.role)},
                                {"version", Form::string(status.version)},
                                {"epoch", count_form(status.epoch)},
                                {"leader", text_or_nil(status.leader)},
                                {"trouble", text_or_nil(status.trouble)},
                                {"databases", count_form(status.databases)},
                                {"transactions", count_form(status.transactions)},
                                {"refusals", count_form(status.refusals)},
                                {"queued_writes", count_form(status.queued_writes)},
                                {"cached_bytes", count_form(status.cached_bytes)},
                                {"locked", Form::boolean(call.gate.is_locked())},
                                {"caller", caller_form(*call.caller)}});
}

Result<HttpResponse> list_databases(const service::Host& host, const HttpCall& call) {
  Members url(call.request);
  const bool syncs = url.flag("sync");
  VARVE_TRY(url.finish());
  if (syncs) VARVE_TRY(service::sync(host, *call.request.stop));
  std::vector<Form> databases;
  for (const std::string& name : service::readable_databases(host.engine, call.caller)) {
    const Result<engine::SnapshotPtr> snapshot = host.engine.snapshot(name);
    if (!snapshot && snapshot.error().code == Code::kNotFound) continue;
    const bool has_instant = snapshot && (*snapshot)->db.basis() > 0;
    databases.push_back(
        record_form({{"name", Form::string(name)},
                     {"basis_t", snapshot ? count_form((*snapshot)->db.basis()) : Form()},
                     {"instant", has_instant ? instant_form((*snapshot)->db.instant()) : Form()}}));
  }
  return respond(call.request, {{"databases", Form::vector(std::move(databases))}});
}

Result<HttpResponse> get_database(const service::Host& host, const HttpCall& call) {
  Members url(call.request);
  const service::View view{path_argument(call, "db"), url.moment("as_of")};
  const service::Freshness freshness = url.freshness();
  VARVE_TRY(url.finish());
  VARVE_ASSIGN(const auto reading, open_reading(host, view, freshness, *call.request.stop));
  VARVE_ASSIGN(const Position position, reading.db.position(reading.t));
  VARVE_ASSIGN(const Counts counts, count_datoms(reading.db));
  VARVE_ASSIGN(
      Record record,
      reading_record(reading, {{"name", Form::string(view.database)},
                               {"position", Form::string(position_text(position))},
                               {"index_basis_t", count_form(reading.snapshot->index_basis)},
                               {"datoms", count_form(counts.datoms)},
                               {"entities", count_form(counts.entities)},
                               {"attributes", count_form(counts.attributes)}}));
  return respond(call.request, std::move(record));
}

Result<HttpResponse> create_database(const service::Host& host, const HttpCall& call) {
  constexpr unsigned kOk = 200;
  constexpr unsigned kCreated = 201;
  VARVE_TRY(Members(call.request).finish());
  const std::string& name = path_argument(call, "db");
  VARVE_ASSIGN(const auto schema, first_schema(call.request, host.engine.options().limits));
  VARVE_ASSIGN(const bool created,
               service::create_database(host, name, schema, call.caller->name, *call.request.stop));
  return respond(call.request, {{"name", Form::string(name)}, {"created", Form::boolean(created)}},
                 created ? kCreated : kOk);
}

Result<HttpResponse> delete_database(const service::Host& host, const HttpCall& call) {
  VARVE_TRY(Members(call.request).finish());
  const std::string& name = path_argument(call, "db");
  VARVE_ASSIGN(const bool deleted,
               service::delete_database(host, name, call.caller->name, *call.request.stop));
  return respond(call.request, {{"name", Form::string(name)}, {"deleted", Form::boolean(deleted)}});
}

}  // namespace varve::net::api
