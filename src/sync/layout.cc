#include "sync/layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "db/schema_history.h"
#include "sync/stored_layout.h"

namespace varve::sync {
namespace {

template <typename Items>
std::optional<std::size_t> place_by_name(const Items& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &Items::value_type::name);
  if (found == items.end()) return std::nullopt;
  return static_cast<std::size_t>(found - items.begin());
}

// It keeps nothing else of the database alive.
Result<std::shared_ptr<const Schema>> schema_after(const Db& db, T t) {
  if (t < db.schema().last_change()) {
    VARVE_ASSIGN(Schema schema, schema_as_of(db.indexes(), t));
    return std::make_shared<const Schema>(std::move(schema));
  }
  const auto husk = std::make_shared<Db>(db);
  husk->indexes() = index::Indexes();
  return std::shared_ptr<const Schema>(husk, &husk->schema());
}

Result<where::Condition> bind_rule(std::string_view kind, const std::string& text,
                                   const table::TableView& view) {
  auto rule = where::Condition::of_rule(text, view.table, *view.schema, {});
  if (rule) return rule;
  std::string& place = rule.error().place;
  place =
      fmt::format("the {} rule of {}{}{}", kind, view.table.name, place.empty() ? "" : ", ", place);
  return rule;
}

Status bind_enabled(const stored::Layout::Table& stored, const Layout& layout, DeviceTable& table) {
  table::TableView& view = table.view;
  view.schema = layout.schema;
  VARVE_ASSIGN(view.table, table::table_of(*view.schema, stored.name()));
  view.key = view.schema->key_of(stored.name());
  for (const table::TableColumn& column : view.table.columns) {
    view.attributes.push_back(view.schema->attribute(column.attribute));
  }
  for (int i = 0; i < stored.columns_size(); ++i) {
    if (!stored.columns(i).listed()) continue;
    DeviceColumn& column = table.columns[i];
    VARVE_ASSIGN(column.place, table::find_column(view.table, column.name));
    column.parent = layout.find_table(stored.columns(i).parent());
    table.listed.push_back(*column.place);
  }
  std::ranges::sort(table.listed);
  if (stored.has_read()) {
    VARVE_ASSIGN(table.read, bind_rule("read", stored.read(), view));
  }
  if (stored.has_write()) {
    VARVE_ASSIGN(table.write, bind_rule("write", stored.write(), view));
  }
  return {};
}

}  // namespace

std::optional<std::size_t> DeviceTable::find_column(std::string_view column) const {
  return place_by_name(columns, column);
}

std::optional<std::size_t> Layout::find_table(std::string_view table) const {
  return place_by_name(tables, table);
}

Result<Layout> bind_layout(const stored::Layout& stored, std::shared_ptr<const Schema> schema) {
  Layout layout{.schema = std::move(schema)};
  for (const stored::Layout::Table& from : stored.tables()) {
    DeviceTable& table = layout.tables.emplace_back();
    table.name = from.name();
    table.enabled = from.enabled();
    for (const auto& column : from.columns())
      table.columns.push_back({column.name(), column.type()});
    for (const std::size_t part : from.key()) {
      if (part >= table.columns.size()) return fail(Code::kDamaged, "a synced table has no key");
      table.key.push_back(part);
    }
  }
  for (int i = 0; i < stored.tables_size(); ++i) {
    if (stored.tables(i).enabled())
      VARVE_TRY(bind_enabled(stored.tables(i), layout, layout.tables[i]));
  }
  return layout;
}

Result<Stage> Stage::at(const Db& db, T t, const std::shared_ptr<const Layout>& known) {
  Stage stage{db.current().as_of(t), t};
  std::string_view bytes;
  T written = 0;
  index::Cursor cursor = stage.db.scan(index::Range::values(kLayoutSlot.e, kLayoutSlot.a));
  VARVE_ASSIGN(const index::Slice slice, cursor.next());
  if (!slice.empty()) {
    const Datom datom = (*slice.rows)[slice.begin];
    if (datom.v.type() == ValueType::kBytes) bytes = datom.v.text();
    written = datom.t;
  }
  VARVE_ASSIGN(auto schema, schema_after(db, t));
  const T since = std::max(written, schema->last_change());
  if (known && known->since == since && known->stored == bytes) {
    stage.layout = known;
    return stage;
  }
  stored::Layout stored;
  if (!slice.empty()) VARVE_TRY(parse_hidden({ValueType::kBytes, bytes}, stored));
  VARVE_ASSIGN(Layout layout, bind_layout(stored, std::move(schema)));
  layout.since = since;
  layout.stored = bytes;
  stage.layout = std::make_shared<const Layout>(std::move(layout));
  return stage;
}

Stage Stage::moved_to(T other) const { return {db.current().as_of(other), other, layout}; }

table::TableView Stage::view(std::size_t table) const {
  table::TableView view = layout->tables[table].view;
  view.db = db;
  return view;
}

bool changes_layout(const Transaction& transaction) {
  const Datoms& datoms = transaction.datoms;
  for (std::size_t row = 0; row < datoms.size(); ++row) {
    const bool of_schema =
        defines_schema(datoms.a[row]) && in_partition(datoms.e[row], Partition::kSchema);
    if (of_schema || datoms.a[row] == builtin::kSyncLayout) return true;
  }
  return false;
}

}  // namespace varve::sync
