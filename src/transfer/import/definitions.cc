#include <fmt/format.h>

#include <algorithm>

#include "model/schema.h"
#include "transfer/import/stages.h"

namespace varve::transfer::importer {
namespace {

using edn::Form;

class Definition {
 public:
  Definition(std::string ident, ValueType type) {
    set("db/ident", Form::keyword(std::move(ident)));
    set("db/valueType", Form::keyword(fmt::format("db.type/{}", type_name(type))));
  }

  void set(std::string property, Form value) {
    entries_.push_back(Form::keyword(std::move(property)));
    entries_.push_back(std::move(value));
  }

  void make_unique(bool is_key) {
    set("db/unique", Form::keyword(is_key ? "db.unique/identity" : "db.unique/value"));
    if (is_key) set("varve/key", Form::boolean(true));
  }

  Form form() && { return Form::map(std::move(entries_)); }

 private:
  std::vector<Form> entries_;
};

Form change(std::string operation, const table::TableColumn& column, std::string property,
            Form value) {
  return Form::vector({Form::keyword(std::move(operation)), Form::keyword(column.attribute),
                       Form::keyword(std::move(property)), std::move(value)});
}

// A composite is named as in Datomic, ":line/order+number", which no column's name can be.
std::string attribute_for(const table::Table& table, const Places& columns) {
  std::string ident = table.columns[columns[0]].attribute;
  for (const std::size_t column : std::span(columns).subspan(1)) {
    ident += '+' + table.columns[column].name;
  }
  return ident;
}

// Whether :varve/required is in force while rows are written.
bool required_throughout(const TablePlan& plan, std::size_t place) {
  const table::TableColumn* old = plan.before(place);
  const bool from_start = plan.stored ? old != nullptr && old->required : true;
  return plan.table.columns[place].required && from_start && !plan.columns[place].deferred &&
         !plan.columns[place].cleared;
}

Form define_column(const Job& job, const TablePlan& plan, std::size_t place) {
  const table::TableColumn& column = plan.table.columns[place];
  const bool refers = !column.refers_to.empty();
  Definition definition(column.attribute, refers ? ValueType::kRef : column.type);
  if (column.many) definition.set("db/cardinality", Form::keyword("db.cardinality/many"));
  if (column.unique) definition.make_unique(plan.table.key == Places{place});
  if (required_throughout(plan, place)) definition.set("varve/required", Form::boolean(true));
  if (refers) {
    const TablePlan& target = *std::ranges::find(
        job.tables, column.refers_to, [](const TablePlan& other) { return other.table.name; });
    definition.set("varve/refersTo",
                   Form::keyword(target.stored ? target.stored->key_attribute
                                               : attribute_for(target.table, target.table.key)));
    definition.set("varve/onDelete", Form::keyword(std::string(on_delete_name(column.on_delete))));
  } else if (!column.sql_type.empty()) {
    definition.set("varve/sqlType", Form::string(column.sql_type));
  }
  return std::move(definition).form();
}

Form define_composite(const table::Table& table, const Places& members) {
  Definition definition(attribute_for(table, members), ValueType::kTuple);
  std::vector<Form> idents;
  for (const std::size_t member : members) {
    idents.push_back(Form::keyword(table.columns[member].attribute));
  }
  definition.set("db/tupleAttrs", Form::vector(std::move(idents)));
  definition.make_unique(members == table.key);
  return std::move(definition).form();
}

}  // namespace

Form opening_definitions(const Job& job) {
  std::vector<Form> forms;
  for (const TablePlan& plan : job.tables) {
    for (std::size_t place = 0; place < plan.columns.size(); ++place) {
      const table::TableColumn* old = plan.before(place);
      if (old == nullptr) {
        forms.push_back(define_column(job, plan, place));
      } else if (old->required && !required_throughout(plan, place)) {
        forms.push_back(change("db/retract", *old, "varve/required", Form::boolean(true)));
      }
    }
    if (plan.stored) continue;
    if (plan.table.key.size() > 1) forms.push_back(define_composite(plan.table, plan.table.key));
    for (const Places& members : plan.table.uniques) {
      forms.push_back(define_composite(plan.table, members));
    }
  }
  return Form::vector(std::move(forms));
}

Form closing_definitions(const Job& job) {
  std::vector<Form> forms;
  for (const TablePlan& plan : job.tables) {
    for (std::size_t place = 0; place < plan.columns.size(); ++place) {
      const table::TableColumn& column = plan.table.columns[place];
      const table::TableColumn* old = plan.before(place);
      if (column.required && !required_throughout(plan, place)) {
        forms.push_back(change("db/add", column, "varve/required", Form::boolean(true)));
      }
      if (column.unique && old != nullptr && !old->unique) {
        forms.push_back(change("db/add", column, "db/unique", Form::keyword("db.unique/value")));
      }
    }
  }
  return Form::vector(std::move(forms));
}

}  // namespace varve::transfer::importer
