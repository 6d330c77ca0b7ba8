#include "service/entities.h"

#include "model/convert.h"
#include "net/http/api/answer.h"
#include "net/http/api/handlers.h"
#include "net/http/api/request.h"
#include "service/json/coercion.h"
#include "service/queries.h"
#include "service/row_requests.h"
#include "table/types.h"

namespace varve::net::api {
namespace {

using edn::Form;

// The error's place is `place`, since forms of a body that is in JSON have none.
template <typename V>
Result<V> placed_at(const char* place, Result<V> result) {
  if (!result) result.error().place = place;
  return result;
}

Result<EntityId> entity_given(const HttpCall& call, const Db& db, const Form& given,
                              const Limits& limits,
                              Result<EntityId> (*find)(const Db&, const Form&)) {
  if (notation_of_body(call.request) == service::Notation::kEdn) {
    return placed_at("entity", find(db, given));
  }
  const service::Coercion coercion(db.schema(), limits.max_nesting);
  VARVE_ASSIGN(const Form form, placed_at("entity", coercion.entity(given)));
  return placed_at("entity", find(db, form));
}

Result<service::Source> pattern_given(const HttpCall& call, const Db& db, const Form* given,
                                      const Limits& limits) {
  if (given == nullptr || given->is(edn::Kind::kString)) {
    return service::Source{.bytes = given != nullptr ? given->text() : "[*]", .origin = "pattern"};
  }
  if (notation_of_body(call.request) == service::Notation::kEdn) {
    return service::source_of(*given, "pattern");
  }
  const service::Coercion coercion(db.schema(), limits.max_nesting);
  VARVE_ASSIGN(const Form form, placed_at("pattern", coercion.pull_pattern(*given)));
  return service::source_of(form, "pattern");
}

Form change_form(const Schema& schema, const service::Revision& revision, const Format& format) {
  return record_form({{"t", count_form(revision.t)},
                      {"instant", revision.t > 0 ? instant_form(revision.instant) : Form()},
                      {"metadata", format.value(revision.metadata)},
                      {"attribute", Form::keyword(revision.attribute)},
                      {"type", text_or_nil(type_name(schema.attribute(revision.attribute)->type))},
                      {"before", format.value(revision.before)},
                      {"after", format.value(revision.after)}});
}

// As export writes it, unless the format has another way.
std::string cell_text(const table::TableColumn& column, ValueView cell, const Format& format) {
  const Form plain = to_form(cell);
  const Form styled = format.value(plain);
  if (format.is_edn || styled != plain) return format.text(styled);
  std::string text;
  table::append_json(text, column, cell);
  return text;
}

}  // namespace

Result<HttpResponse> pull(const service::Host& host, const HttpCall& call) {
  const Limits& limits = host.engine.options().limits;
  const Cancellation& stop = *call.request.stop;
  Members url(call.request);
  const Format format = Format::of(call.request, url.style());
  VARVE_TRY(url.finish());
  VARVE_ASSIGN(const Form body, read_body(call.request, limits));
  Members members(body, "body");
  const Form& entity = members.required("entity");
  const Form* pattern = members.optional("pattern");
  const service::View view{path_argument(call, "db"), members.moment("as_of"),
                           members.moment("since")};
  const service::Freshness freshness = members.freshness();
  VARVE_TRY(members.finish());

  VARVE_ASSIGN(const auto reading, open_reading(host, view, freshness, stop));
  VARVE_ASSIGN(const auto source, pattern_given(call, reading.db, pattern, limits));
  VARVE_ASSIGN(const EntityId id,
               entity_given(call, reading.db, entity, limits, service::find_entity));
  const Form id_form = count_form(raw(id));
  VARVE_ASSIGN(Form result, service::pull(host.engine, reading.view, reading.db, source,
                                          service::source_of(id_form, "entity"), stop));
  VARVE_ASSIGN(Record record, reading_record(reading, {{"entity", id_form}}));
  record.emplace_back("result", format.value(std::move(result)));
  return respond(call.request, std::move(record));
}

Result<HttpResponse> history(const service::Host& host, const HttpCall& call) {
  const Limits& limits = host.engine.options().limits;
  Members url(call.request);
  const Format format = Format::of(call.request, url.style());
  VARVE_TRY(url.finish());
  VARVE_ASSIGN(const Form body, read_body(call.request, limits));
  Members members(body, "body");
  const Form& entity = members.required("entity");
  const std::uint64_t offset = members.count("offset").value_or(0);
  const std::uint64_t end = offset + members.count("limit").value_or(INT64_MAX);
  const service::Freshness freshness = members.freshness();
  VARVE_TRY(members.finish());

  VARVE_ASSIGN(auto reading,
               open_reading(host, {path_argument(call, "db")}, freshness, *call.request.stop));
  const Db& db = reading.snapshot->db;
  VARVE_ASSIGN(const EntityId id,
               entity_given(call, db, entity, limits, service::find_former_entity));
  VARVE_ASSIGN(const Record head, reading_record(reading, {{"entity", count_form(raw(id))}}));
  const auto answer = [db, id, head, offset, end, format, &limits](AnswerStream& out) -> Status {
    out.members(head);
    out.name("changes");
    out.begin_list();
    std::uint64_t seen = 0;
    const auto write = [&](const service::Revision& revision) -> Status {
      if (++seen > end) return fail(Code::kCancelled, "the changes asked for have been given");
      return seen > offset ? out.item(change_form(db.schema(), revision, format)) : Status();
    };
    Status status = service::visit_revisions(db, id, limits, write);
    if (seen <= end) VARVE_TRY(std::move(status));
    out.end_list();
    out.members({{"truncated", Form::boolean(seen > end)}});
    return {};
  };
  return respond_as_made(call, format, answer);
}

Result<HttpResponse> get_row(const service::Host& host, const HttpCall& call) {
  Members url(call.request);
  const Format format = Format::of(call.request, url.style());
  const service::View view{path_argument(call, "db"), url.moment("as_of")};
  const service::Freshness freshness = url.freshness();
  VARVE_TRY(url.finish());
  VARVE_ASSIGN(const auto reading, open_reading(host, view, freshness, *call.request.stop));
  VARVE_ASSIGN(auto opened, table::open_table(reading.db, path_argument(call, "table")));
  VARVE_ASSIGN(const auto key, service::read_row_key(opened, path_argument(call, "key"),
                                                     host.engine.options().limits));
  VARVE_ASSIGN(service::FoundRow found, service::read_row(opened, key));
  VARVE_ASSIGN(const Record head,
               reading_record(reading, {{"entity", count_form(raw(found.entity))}}));
  const auto write = [head, columns = std::move(opened.table.columns),
                      cells = std::move(found.cells)](AnswerStream& out) -> Status {
    out.members(head);
    out.name("row");
    out.begin_record();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      out.name(columns[i].name);
      VARVE_TRY(out.item_text(cell_text(columns[i], cells[i][0], out.format())));
    }
    out.end_record();
    return {};
  };
  return respond_as_made(call, format, write);
}

}  // namespace varve::net::api
