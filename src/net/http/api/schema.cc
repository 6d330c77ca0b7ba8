#include <map>

#include "db/schema_history.h"
#include "net/http/api/answer.h"
#include "net/http/api/handlers.h"
#include "net/http/api/request.h"
#include "table/table.h"

namespace varve::net::api {
namespace {

using edn::Form;

Form ident_form(const Schema& schema, AttrId a) {
  return Form::keyword(schema.attribute(a)->ident);
}

Form uniqueness_form(Uniqueness unique) {
  if (unique == Uniqueness::kNone) return {};
  return Form::string(unique == Uniqueness::kIdentity ? "identity" : "value");
}

Result<Form> targets_form(const Db& db, const Schema& schema, const Attribute& attribute) {
  std::vector<Form> targets;
  if (attribute.refers_to) {
    targets.push_back(text_or_nil(namespace_of(schema.attribute(*attribute.refers_to)->ident)));
  } else if (attribute.type == ValueType::kRef) {
    VARVE_ASSIGN(std::vector<std::string> spaces, service::sample_targets(db, attribute));
    for (std::string& space : spaces) targets.push_back(Form::string(std::move(space)));
  }
  return Form::vector(std::move(targets));
}

Result<Form> attribute_form(const Db& db, const Schema& schema, const Attribute& attribute) {
  VARVE_ASSIGN(const auto doc, db.value(entity_of(attribute.id), builtin::kDoc));
  VARVE_ASSIGN(Form targets, targets_form(db, schema, attribute));
  std::vector<Form> members;
  for (const AttrId member : attribute.tuple_attrs) members.push_back(ident_form(schema, member));
  const bool is_foreign = attribute.refers_to.has_value();
  return record_form(
      {{"id", count_form(raw(attribute.id))},
       {"ident", Form::keyword(attribute.ident)},
       {"type", text_or_nil(type_name(attribute.type))},
       {"many", Form::boolean(attribute.many)},
       {"unique", uniqueness_form(attribute.unique)},
       {"indexed", Form::boolean(attribute.indexed())},
       {"component", Form::boolean(attribute.component)},
       {"no_history", Form::boolean(attribute.no_history)},
       {"retired", Form::boolean(attribute.retired)},
       {"builtin", Form::boolean(raw(attribute.id) < kFirstUserAttribute)},
       {"doc", doc ? text_or_nil(doc->view().text()) : Form()},
       {"members", Form::vector(std::move(members))},
       {"key", Form::boolean(attribute.key)},
       {"required", Form::boolean(attribute.required)},
       {"sql_type", text_or_nil(attribute.sql_type)},
       {"refers_to", is_foreign ? ident_form(schema, *attribute.refers_to) : Form()},
       {"on_delete", is_foreign ? text_or_nil(on_delete_name(attribute.on_delete)) : Form()},
       {"targets", std::move(targets)}});
}

Form table_form(const table::Table& table, std::uint64_t rows) {
  return record_form({{"name", Form::string(table.name)},
                      {"key", service::key_columns_form(table)},
                      {"key_attribute", Form::keyword(table.key_attribute)},
                      {"approximate_rows", count_form(rows)},
                      {"columns", service::columns_form(table)}});
}

Result<Form> tables_form(const Db& db, const Schema& schema) {
  std::map<std::string_view, AttrId> keys;
  for (const Attribute& attribute : schema.attributes()) {
    if (attribute.key) keys.emplace(namespace_of(attribute.ident), attribute.id);
  }
  std::vector<Form> tables;
  for (const auto& [name, key] : keys) {
    const Result<table::Table> table = table::table_of(schema, name);
    if (!table) continue;  // its columns' names collide, which must not hide the rest
    VARVE_ASSIGN(const std::uint64_t rows, db.estimate(index::Range::attribute(key)));
    tables.push_back(table_form(*table, rows));
  }
  return Form::vector(std::move(tables));
}

}  // namespace

Result<HttpResponse> get_schema(const service::Host& host, const HttpCall& call) {
  Members url(call.request);
  const service::View view{path_argument(call, "db"), url.moment("as_of")};
  const service::Freshness freshness = url.freshness();
  VARVE_TRY(url.finish());
  VARVE_ASSIGN(const auto reading, open_reading(host, view, freshness, *call.request.stop));
  const Db& db = reading.db;
  VARVE_ASSIGN(const Schema schema, reading.t >= db.schema().last_change()
                                        ? Result<Schema>(db.schema())
                                        : schema_as_of(db.indexes(), reading.t));
  std::vector<Form> attributes;
  for (const Attribute& attribute : schema.attributes()) {
    VARVE_ASSIGN(Form form, attribute_form(db, schema, attribute));
    attributes.push_back(std::move(form));
  }
  std::vector<Form> idents;
  for (const auto& [entity, ident] : schema.idents()) {
    if (schema.attribute(entity) == nullptr) idents.push_back(Form::keyword(ident));
  }
  VARVE_ASSIGN(Form tables, tables_form(db, schema));
  VARVE_ASSIGN(Record record,
               reading_record(reading, {{"attributes", Form::vector(std::move(attributes))},
                                        {"idents", Form::vector(std::move(idents))},
                                        {"tables", std::move(tables)}}));
  return respond(call.request, std::move(record));
}

}  // namespace varve::net::api
