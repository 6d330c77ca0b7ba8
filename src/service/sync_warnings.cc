#include "service/sync_warnings.h"

#include <fmt/format.h>

#include <algorithm>

namespace varve::service {
namespace {

const v1::SyncedTable* find_synced(const v1::SyncDescription& description, std::string_view name) {
  const auto found = std::ranges::find_if(
      description.tables(), [&](const v1::SyncedTable& table) { return table.name() == name; });
  return found != description.tables().end() ? &*found : nullptr;
}

bool lists_column(const v1::SyncedTable& settings, const table::Table& table, std::size_t place) {
  return settings.columns().empty() || std::ranges::count(table.key, place) > 0 ||
         std::ranges::count(settings.columns(), table.columns[place].name) > 0;
}

void warn_of_changes(const v1::SyncedTable& settings, const v1::SyncedTable& earlier,
                     const table::Table& table, std::vector<std::string>& warnings) {
  std::vector<std::string_view> gained;
  for (std::size_t place = 0; place < table.columns.size(); ++place) {
    if (lists_column(settings, table, place) && !lists_column(earlier, table, place)) {
      gained.emplace_back(table.columns[place].name);
    }
  }
  if (!gained.empty()) {
    warnings.push_back(
        fmt::format("devices now also get these columns: {}", fmt::join(gained, ", ")));
  }
  if (settings.columns().empty() && !earlier.columns().empty()) {
    warnings.emplace_back("the --columns list is dropped, so devices get later columns too");
  }
  if (earlier.has_read() && !settings.has_read()) {
    warnings.push_back(fmt::format("the --read rule is dropped; it was: {}", earlier.read()));
  }
  if (earlier.has_write() && !settings.has_write()) {
    warnings.push_back(fmt::format(
        "the --write rule is dropped, so every write is refused; it was: {}", earlier.write()));
  }
}

}  // namespace

std::vector<std::string> enable_warnings(const v1::SyncedTable& settings,
                                         const v1::SyncDescription& before,
                                         std::span<const table::Table> tables) {
  std::vector<std::string> warnings;
  if (!settings.has_read()) {
    warnings.emplace_back("with no --read rule, no device gets any of its rows");
  }
  const auto table = std::ranges::find(tables, settings.name(), &table::Table::name);
  if (table == tables.end()) return warnings;
  if (const v1::SyncedTable* earlier = find_synced(before, settings.name())) {
    warn_of_changes(settings, *earlier, *table, warnings);
  }
  for (std::size_t place = 0; place < table->columns.size(); ++place) {
    const table::TableColumn& column = table->columns[place];
    if (lists_column(settings, *table, place)) continue;
    const bool has_synced_parent =
        column.refers_to == table->name || find_synced(before, column.refers_to) != nullptr;
    if (has_synced_parent && !column.many && settings.has_read()) {
      warnings.push_back(fmt::format(
          "the foreign key {} is left out, so a row is readable even if its row of {} is not",
          column.name, column.refers_to));
    }
    if (column.required && settings.has_write()) {
      warnings.push_back(
          fmt::format("the required column {} is left out, so every insert by a device is refused",
                      column.name));
    }
  }
  return warnings;
}

}  // namespace varve::service
