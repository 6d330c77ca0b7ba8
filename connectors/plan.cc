#include "connectors/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/escape.h"

namespace varve::connectors {
namespace {

bool lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

std::vector<std::string> names_of(std::span<const Column> columns) {
  std::vector<std::string> names;
  for (const Column& column : columns) names.push_back(column.name);
  return names;
}

std::string_view fault_of_table(const Plan& plan, const std::optional<Found>& found) {
  if (!found) return "the table has been dropped";
  if (!plan.entry) return "the sink's record of the table is gone";
  if (plan.table->delta != found->primary_key.empty()) {
    return "the table cannot change between rows and deltas";
  }
  if (plan.table->delta || found->primary_key == names_of(plan.table->keys())) return {};
  return "the table has another key";
}

void compare(const Dialect& dialect, const std::optional<Found>& found, Plan& plan) {
  if (const std::string_view fault = fault_of_table(plan, found); !fault.empty()) {
    for (const Column& key : plan.table->keys()) plan.obstacles.emplace(key.name, fault);
    return;
  }
  for (const Column& column : plan.table->columns) {
    const auto present = found->types.find(column.name);
    const bool ours = lists(plan.entry->columns, column.name);
    const std::string_view wanted = dialect.type_name(column.type);
    const auto obstacle = [&](std::string_view why) {
      plan.obstacles.emplace(column.name, fmt::format("column {} {}", shown(column.name), why));
    };
    if (present == found->types.end()) {
      ours ? obstacle("has been dropped") : plan.additions.push_back(column);
    } else if (!ours) {
      obstacle("was not made by this sink");
    } else if (present->second != wanted) {
      obstacle(fmt::format("is of type {}, not {}", present->second, wanted));
    }
  }
}

// A table whose rows are about to be replaced keeps its indexes, views and grants if it can.
void choose_action(Plan& plan, bool starts_over) {
  const bool has_leftovers =
      plan.entry && plan.entry->columns.size() + plan.additions.size() > plan.table->columns.size();
  if (starts_over && (!plan.obstacles.empty() || has_leftovers)) {
    plan.action = Plan::Action::kRecreate;
    plan.obstacles.clear();
  } else if (!plan.additions.empty()) {
    plan.action = Plan::Action::kExtend;
  }
}

std::string definition(const Dialect& dialect, const Column& column) {
  return fmt::format("{} {}", sql_name(column.name), dialect.type_name(column.type));
}

Status create(const Dialect& dialect, Destination& destination, Ledger& ledger,
              const Table& table) {
  std::string parts;
  for (const Column& column : table.columns) parts += definition(dialect, column) + ", ";
  if (!table.delta) parts += fmt::format("PRIMARY KEY ({}), ", each_column(table.keys(), "{0}"));
  parts += Ledger::constraint(ledger.mark(table.name));
  VARVE_TRY(destination.make_schema(table.name.schema));
  VARVE_TRY(destination.run(fmt::format("CREATE TABLE {} ({})", table.name.sql(), parts), {}));
  return ledger.set_entry(table.name, {table.backfill, names_of(table.columns)});
}

Status extend(const Dialect& dialect, Destination& destination, Ledger& ledger, const Plan& plan) {
  Entry entry = *plan.entry;
  for (const Column& column : plan.additions) {
    VARVE_TRY(destination.run(fmt::format("ALTER TABLE {} ADD COLUMN {}", plan.table->name.sql(),
                                          definition(dialect, column)),
                              {}));
    entry.columns.push_back(column.name);
  }
  return ledger.set_entry(plan.table->name, entry);
}

// The checkpoint must never vouch for rows that are gone. A runtime starts a table over by itself
// only under a counter that it has not used before.
Status recreate(const Dialect& dialect, Destination& destination, Ledger& ledger,
                const Plan& plan) {
  VARVE_TRY(ledger.raise_fence());
  if (!plan.entry || plan.table->backfill <= plan.entry->backfill) {
    VARVE_TRY(ledger.forget_checkpoint());
  }
  VARVE_TRY(destination.run("DROP TABLE IF EXISTS " + plan.table->name.sql(), {}));
  return create(dialect, destination, ledger, *plan.table);
}

}  // namespace

Result<std::vector<Plan>> make_plans(const Dialect& dialect, Destination& destination,
                                     Ledger& ledger, std::span<const Table> tables,
                                     std::span<const LastBackfill> last) {
  VARVE_ASSIGN(const bool has_records, ledger.exists());
  std::optional<std::string> checkpoint;
  if (has_records) {
    VARVE_ASSIGN(checkpoint, ledger.checkpoint());
  }
  std::vector<Plan> plans;
  for (const Table& table : tables) {
    const LastBackfill last_backfill = last[plans.size()];
    Plan& plan = plans.emplace_back(Plan{&table});
    VARVE_ASSIGN(const std::optional<Found> found,
                 destination.find(table.name, ledger.mark(table.name)));
    if (found && !found->marked) {
      return fail(Code::kConflict, "it already exists, and this sink did not make it",
                  "table " + shown(table.name.name), "drop it, rename it, or write elsewhere");
    }
    if (has_records) {
      VARVE_ASSIGN(plan.entry, ledger.entry(table.name));
    }
    if (!found && !plan.entry) {
      plan.action = Plan::Action::kCreate;
      continue;
    }
    compare(dialect, found, plan);
    // A runtime that has no last specification may yet resume from the checkpoint, so only what
    // is gone already may be made anew for it.
    const bool is_backfill =
        table.backfill > 0 &&
        (last_backfill != table.backfill || (plan.entry && plan.entry->backfill < table.backfill));
    choose_action(plan, is_backfill || !checkpoint || (!found && !last_backfill));
  }
  return plans;
}

Status refuse_obstacles(std::span<const Plan> plans) {
  for (const Plan& plan : plans) {
    if (plan.obstacles.empty()) continue;
    return fail(Code::kConflict, plan.obstacles.begin()->second,
                "table " + shown(plan.table->name.name), "rebuild it with `varve sink backfill`");
  }
  return {};
}

Result<std::string> carry_out(const Dialect& dialect, Destination& destination, Ledger& ledger,
                              std::span<const Plan> plans) {
  std::string done;
  for (const Plan& plan : plans) {
    const std::string name = shown(plan.table->name.name);
    Status status;
    switch (plan.action) {
      case Plan::Action::kKeep:
        break;
      case Plan::Action::kCreate:
        status = create(dialect, destination, ledger, *plan.table);
        done += fmt::format("created table {}\n", name);
        break;
      case Plan::Action::kExtend:
        status = extend(dialect, destination, ledger, plan);
        done += fmt::format("added {} to table {}\n", each_column(plan.additions, "{0}"), name);
        break;
      case Plan::Action::kRecreate:
        status = recreate(dialect, destination, ledger, plan);
        done += fmt::format("recreated table {}\n", name);
        break;
    }
    if (!status) return fail(status.error().code, status.error().message(), "table " + name);
  }
  return done;
}

}  // namespace varve::connectors
