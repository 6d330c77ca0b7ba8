#include "service/answer_forms.h"

#include <utility>

#include "table/table.h"

namespace varve::service {
namespace {

using edn::Form;

Form column_record(const table::TableColumn& column) {
  const bool is_foreign = !column.refers_to.empty();
  return record_form(
      {{"name", Form::string(column.name)},
       {"attribute", Form::keyword(column.attribute)},
       {"type", text_or_nil(type_name(column.type))},
       {"sql_type", text_or_nil(column.sql_type)},
       {"many", Form::boolean(column.many)},
       {"required", Form::boolean(column.required)},
       {"unique", Form::boolean(column.unique)},
       {"refers_to", text_or_nil(column.refers_to)},
       {"on_delete", is_foreign ? text_or_nil(on_delete_name(column.on_delete)) : Form()}});
}

}  // namespace

Form record_form(std::vector<Field> fields) {
  std::vector<Form> entries;
  entries.reserve(2 * fields.size());
  for (Field& field : fields) {
    entries.push_back(Form::keyword(std::move(field.name)));
    entries.push_back(std::move(field.value));
  }
  return Form::map(std::move(entries));
}

Form count_form(std::uint64_t count) { return Form::integer(static_cast<std::int64_t>(count)); }

Form instant_form(std::optional<Millis> instant) {
  return instant ? Form::tagged("inst", Form::integer(*instant)) : Form();
}

Form text_or_nil(std::string_view text) {
  return text.empty() ? Form() : Form::string(std::string(text));
}

Form key_columns_form(const table::Table& table) {
  std::vector<Form> names;
  for (const std::size_t place : table.key)
    names.push_back(Form::string(table.columns[place].name));
  return Form::vector(std::move(names));
}

Form columns_form(const table::Table& table) {
  std::vector<Form> columns;
  for (const table::TableColumn& column : table.columns) columns.push_back(column_record(column));
  return Form::vector(std::move(columns));
}

}  // namespace varve::service
