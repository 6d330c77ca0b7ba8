#include "table/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "model/convert.h"

namespace varve::table {
namespace {

std::string shown_name(std::string_view name) { return excerpt(ValueView::string(name)); }

TableColumn describe_column(const Schema& schema, const Attribute& attribute) {
  TableColumn column{.name = attribute.ident.substr(namespace_of(attribute.ident).size() + 1),
                     .attribute = attribute.ident,
                     .sql_type = attribute.sql_type,
                     .many = attribute.many,
                     .required = attribute.required,
                     .unique = attribute.unique != Uniqueness::kNone,
                     .indexed = attribute.indexed(),
                     .on_delete = attribute.on_delete};
  std::ranges::replace(column.name, '-', '_');
  const Attribute* shown = &attribute;
  while (shown->refers_to) {
    shown = schema.attribute(*shown->refers_to);
    if (column.refers_to.empty()) column.refers_to = namespace_of(shown->ident);
    if (column.sql_type.empty()) column.sql_type = shown->sql_type;
  }
  column.type = shown->type;
  return column;
}

Status check_names_differ(const Table& table) {
  std::map<std::string_view, std::string_view> attributes;
  for (const TableColumn& column : table.columns) {
    const auto [first, is_new] = attributes.emplace(column.name, column.attribute);
    if (is_new) continue;
    return fail(Code::kConflict,
                fmt::format(":{} and :{} would both be the column {}", first->second,
                            column.attribute, column.name),
                "table " + table.name, "give one of them another :db/ident");
  }
  return {};
}

std::vector<std::string_view> table_names(const Schema& schema) {
  std::vector<std::string_view> names;
  for (const Attribute& attribute : schema.attributes()) {
    if (attribute.key) names.push_back(namespace_of(attribute.ident));
  }
  std::ranges::sort(names);
  return names;
}

std::unexpected<Error> no_such_table(const Schema& schema, std::string_view name) {
  constexpr std::size_t kMostListed = 20;
  const std::vector<std::string_view> names = table_names(schema);
  return fail(Code::kNotFound, "there is no table " + shown_name(name), {},
              names.empty() || names.size() > kMostListed
                  ? "a table is a namespace with an identity attribute; see `varve table list`"
                  : fmt::format("use one of: {}", fmt::join(names, ", ")));
}

}  // namespace

Result<Table> table_of(const Schema& schema, std::string_view name) {
  const Attribute* key = schema.key_of(name);
  if (key == nullptr) return no_such_table(schema, name);
  Table table{.name = std::string(name), .key_attribute = key->ident};
  std::map<AttrId, std::size_t> places;
  for (const Attribute& attribute : schema.attributes()) {
    if (attribute.row_key != key->id || !attribute.tuple_attrs.empty()) continue;
    places[attribute.id] = table.columns.size();
    table.columns.push_back(describe_column(schema, attribute));
  }
  VARVE_TRY(check_names_differ(table));
  for (const AttrId part : key->key_parts()) table.key.push_back(places[part]);
  for (const Attribute& composite : schema.attributes()) {
    const std::vector<AttrId>& members = composite.tuple_attrs;
    if (composite.key || members.empty() || composite.unique == Uniqueness::kNone ||
        !std::ranges::all_of(members, [&](AttrId member) { return places.contains(member); })) {
      continue;
    }
    std::vector<std::size_t>& unique = table.uniques.emplace_back();
    for (const AttrId member : members) unique.push_back(places[member]);
  }
  return table;
}

Result<std::vector<Table>> tables_of(const Schema& schema) {
  std::vector<Table> tables;
  for (const std::string_view name : table_names(schema)) {
    VARVE_ASSIGN(Table table, table_of(schema, name));
    tables.push_back(std::move(table));
  }
  return tables;
}

Result<std::size_t> find_column(const Table& table, std::string_view name) {
  const auto found = std::ranges::find(table.columns, name, &TableColumn::name);
  if (found != table.columns.end()) return found - table.columns.begin();
  return fail(Code::kNotFound,
              fmt::format("table {} has no column {}", table.name, shown_name(name)), {},
              "see `varve table list`");
}

}  // namespace varve::table
