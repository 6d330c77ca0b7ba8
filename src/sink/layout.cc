#include "sink/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <vector>

#include "sink/fields.h"

namespace varve::sink {
namespace {

using NamedColumn = v1::SinkSettings::Column;

std::uint32_t attribute_of(const Schema& schema, const table::TableColumn& column) {
  return raw(schema.attribute(column.attribute)->id);
}

bool is_chosen(const v1::SinkSettings& settings, std::string_view table) {
  return settings.tables().empty() ||
         std::ranges::count(settings.tables(), table, &v1::SinkSettings::Table::name) != 0;
}

Status resolve_column(NamedColumn& column, const v1::SinkSettings& settings, const Schema& schema) {
  VARVE_ASSIGN(const table::Table table, table::table_of(schema, column.table()));
  if (!is_chosen(settings, table.name)) {
    return fail(Code::kInvalid, "the sink does not have the table " + table.name);
  }
  VARVE_ASSIGN(const std::size_t place, table::find_column(table, column.name()));
  column.set_attribute(attribute_of(schema, table.columns[place]));
  return {};
}

// A foreign key shows the key that it refers to, whose parts may be foreign keys in turn.
std::string references_of(const Schema& schema, AttrId column) {
  std::string references;
  std::set<AttrId> seen;
  for (std::vector<AttrId> pending{column}; !pending.empty();) {
    const Attribute& attribute = *schema.attribute(pending.back());
    pending.pop_back();
    if (!seen.insert(attribute.id).second) continue;
    pending.insert(pending.end(), attribute.tuple_attrs.begin(), attribute.tuple_attrs.end());
    if (!attribute.refers_to) continue;
    pending.push_back(*attribute.refers_to);
    references += fmt::format("{}>{};", raw(attribute.id), raw(*attribute.refers_to));
  }
  return references;
}

bool same_shape(const Layout::Field& a, const Layout::Field& b) {
  return a.type() == b.type() && a.sql_type() == b.sql_type() && a.many() == b.many() &&
         a.refers_to() == b.refers_to() && a.references() == b.references();
}

const Layout::Field* field_with(const Layout::Binding& binding, std::uint32_t attribute) {
  const auto found = std::ranges::find(binding.fields(), attribute, &Layout::Field::attribute);
  return found != binding.fields().end() ? &*found : nullptr;
}

// Plans the binding of one table.
class BindingPlanner {
 public:
  // With `afresh`, the destination is about to lose its rows.
  BindingPlanner(const Sink& sink, const Db& db, table::Table table, bool afresh)
      : sink_(sink),
        settings_(sink.definition.settings()),
        db_(db),
        table_(std::move(table)),
        afresh_(afresh) {}

  Status update(Layout::Binding& binding) const {
    Layout::Binding next;
    for (const table::TableColumn& column : table_.columns) add_field(next, column);
    if (!afresh_) VARVE_TRY(check_follows(binding, next));
    VARVE_TRY(keep_names(binding, next));
    VARVE_TRY(choose_keys(next));
    binding.mutable_fields()->Swap(next.mutable_fields());
    binding.mutable_keys()->Swap(next.mutable_keys());
    return {};
  }

 private:
  [[nodiscard]] std::string place(const Layout::Field& field) const {
    return fmt::format("table {}, column {}", table_.name, field.name());
  }

  void add_field(Layout::Binding& binding, const table::TableColumn& column) const {
    const std::uint32_t attribute = attribute_of(db_.schema(), column);
    if (std::ranges::count(settings_.excluded(), attribute, &NamedColumn::attribute) != 0) return;
    Layout::Field& field = *binding.add_fields();
    field.set_attribute(attribute);
    field.set_name(field_name(column.name));
    field.set_type(raw(column.type));
    field.set_sql_type(column.sql_type);
    field.set_many(column.many);
    field.set_refers_to(column.refers_to);
    field.set_references(references_of(db_.schema(), AttrId{attribute}));
    for (const auto& config : settings_.field_configs()) {
      if (config.column().attribute() == attribute) field.set_config_json(config.json());
    }
  }

  [[nodiscard]] Status check_follows(const Layout::Binding& last,
                                     const Layout::Binding& next) const {
    for (const Layout::Field& field : last.fields()) {
      const Layout::Field* now = field_with(next, field.attribute());
      if (now == nullptr) return sink_.needs_backfill("it has left the table", place(field));
      if (!same_shape(field, *now)) return sink_.needs_backfill("its type changed", place(field));
    }
    for (const Layout::Field& field : next.fields()) {
      if (field_with(last, field.attribute()) != nullptr) continue;
      VARVE_ASSIGN(const bool brought, brought_values(AttrId{field.attribute()}));
      if (brought) return sink_.needs_backfill("it joined the table with values", place(field));
    }
    return {};
  }

  // Values that came with a rename from another namespace are in no transaction's row changes.
  [[nodiscard]] Result<bool> brought_values(AttrId attribute) const {
    std::optional<T> moved;
    const auto idents = index::Range::values(entity_of(attribute), builtin::kIdent);
    VARVE_TRY(db_.history().scan(idents).for_each([&](const Datom& ident) {
      if (ident.added || namespace_of(ident.v.text()) == table_.name) return;
      moved = std::max(moved.value_or(0), ident.t);
    }));
    if (!moved) return false;
    index::Cursor values = db_.indexes().scan_all(index::Range::attribute(attribute),
                                                  {.last = *moved, .history = true});
    VARVE_ASSIGN(const index::Slice first, values.next());
    return !first.empty();
  }

  // A renamed attribute keeps its field, until another one needs the name.
  Status keep_names(const Layout::Binding& last, Layout::Binding& next) const {
    Layout::Binding kept = next;
    std::set<std::string> names;
    for (Layout::Field& field : *kept.mutable_fields()) {
      if (const auto* before = field_with(last, field.attribute())) field.set_name(before->name());
      if (names.insert(field.name()).second) continue;
      if (afresh_) return {};
      return sink_.needs_backfill("a renamed attribute has kept this name", place(field));
    }
    next = std::move(kept);
    return {};
  }

  Status choose_keys(Layout::Binding& binding) const {
    std::vector<std::uint32_t> key;
    for (const NamedColumn& column : settings_.group_by()) {
      if (column.table() == table_.name) key.push_back(column.attribute());
    }
    if (key.empty()) {
      for (const std::size_t at : table_.key) key.push_back(attribute_at(at));
    }
    for (const std::uint32_t attribute : key) {
      const Layout::Field* field = field_with(binding, attribute);
      if (field == nullptr || field->many() || std::ranges::count(key, attribute) > 1) {
        return fail(Code::kInvalid, "a key's column is excluded, repeated or many-valued",
                    "table " + table_.name);
      }
      binding.add_keys(field->name());
    }
    if (identifies_rows(key)) return {};
    return fail(Code::kInvalid, "several rows could share these columns' values",
                "table " + table_.name, "group by columns that include a unique one, or the key");
  }

  [[nodiscard]] std::uint32_t attribute_at(std::size_t place) const {
    return attribute_of(db_.schema(), table_.columns[place]);
  }

  [[nodiscard]] bool identifies_rows(const std::vector<std::uint32_t>& key) const {
    std::vector<std::vector<std::size_t>> uniques = table_.uniques;
    uniques.push_back(table_.key);
    for (std::size_t at = 0; at < table_.columns.size(); ++at) {
      if (table_.columns[at].unique) uniques.push_back({at});
    }
    return std::ranges::any_of(uniques, [&](const std::vector<std::size_t>& unique) {
      return std::ranges::all_of(
          unique, [&](std::size_t at) { return std::ranges::count(key, attribute_at(at)) != 0; });
    });
  }

  const Sink& sink_;
  const v1::SinkSettings& settings_;
  const Db& db_;
  table::Table table_;
  bool afresh_;
};

void add_new_tables(Layout& layout, const v1::SinkSettings& settings, const Traits& traits,
                    const Schema& schema) {
  std::set<std::string> unbound;
  for (const Attribute& attribute : schema.attributes()) {
    const std::string_view table = namespace_of(attribute.ident);
    if (attribute.key && is_chosen(settings, table)) unbound.emplace(table);
  }
  for (const Layout::Binding& binding : layout.bindings()) unbound.erase(binding.table());
  for (const std::string& table : unbound) {
    const auto given = std::ranges::find(settings.tables(), table, &v1::SinkSettings::Table::name);
    Layout::Binding& binding = *layout.add_bindings();
    binding.set_table(table);
    binding.set_unapplied(true);
    binding.set_resource_json(
        resource_config(given != settings.tables().end() ? given->resource_json() : "", table,
                        settings.delta(), traits));
  }
}

}  // namespace

Status resolve_columns(v1::SinkSettings& settings, const Schema& schema) {
  for (const auto& table : settings.tables()) {
    VARVE_TRY(table::table_of(schema, table.name()));
    if (std::ranges::count(settings.tables(), table.name(), &v1::SinkSettings::Table::name) > 1) {
      return fail(Code::kInvalid, "the table " + table.name() + " is named twice");
    }
  }
  for (NamedColumn& column : *settings.mutable_excluded()) {
    VARVE_TRY(resolve_column(column, settings, schema));
  }
  for (NamedColumn& column : *settings.mutable_group_by()) {
    VARVE_TRY(resolve_column(column, settings, schema));
  }
  for (auto& config : *settings.mutable_field_configs()) {
    VARVE_TRY(resolve_column(*config.mutable_column(), settings, schema));
  }
  return {};
}

Result<Layout> plan_layout(const Sink& sink, const Traits& traits, const Db& db,
                           const Layout& last) {
  const bool afresh = last.backfill() != sink.definition.backfill();
  Layout next = last;
  next.set_backfill(sink.definition.backfill());
  add_new_tables(next, sink.definition.settings(), traits, db.schema());
  for (Layout::Binding& binding : *next.mutable_bindings()) {
    VARVE_ASSIGN(table::Table table, table::table_of(db.schema(), binding.table()));
    VARVE_TRY(
        BindingPlanner(sink, db, std::move(table), afresh || binding.unapplied()).update(binding));
    if (afresh) binding.clear_selection();
  }
  return next;
}

Layout only_applied(Layout layout) {
  // The unapplied ones come last.
  auto& bindings = *layout.mutable_bindings();
  while (!bindings.empty() && bindings.rbegin()->unapplied()) bindings.RemoveLast();
  return layout;
}

table::TableColumn column_of(const Layout::Field& field) {
  return {.name = field.name(),
          .type = static_cast<ValueType>(field.type()),
          .sql_type = field.sql_type(),
          .many = field.many()};
}

}  // namespace varve::sink
