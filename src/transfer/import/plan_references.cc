#include <fmt/format.h>

#include <algorithm>

#include "transfer/files/names.h"
#include "transfer/import/stages.h"

namespace varve::transfer::importer {
namespace {

struct Wish {
  SourceReference reference;
  const ColumnFlag* flag = nullptr;  // null if the source declares it
};

constexpr std::string_view kTupleSuffix = "ref";

// The source's `count` columns that the name of a tuple_column() lists; none if it does not.
Places columns_listed(std::string_view name, const SourceTable& source, std::size_t count) {
  for (std::size_t place = 0; place < source.columns.size(); ++place) {
    const std::string start = source.columns[place].name + '_';
    if (!name.starts_with(start)) continue;
    const std::string_view rest = name.substr(start.size());
    Places places = count > 1 ? columns_listed(rest, source, count - 1) : Places();
    if (count > 1 ? places.empty() : rest != kTupleSuffix) continue;
    places.insert(places.begin(), place);
    return places;
  }
  return {};
}

// An earlier import's references of several columns must follow those columns.
std::vector<Wish> standing_wishes(Job& job, const TablePlan& plan) {
  std::vector<Wish> wishes;
  for (std::size_t place = 0; plan.before(place) != nullptr; ++place) {
    const table::TableColumn& column = *plan.before(place);
    if (column.refers_to.empty() || plan.columns[place].given()) continue;
    const std::size_t count = job.find(column.refers_to)->table.key.size();
    Places columns = columns_listed(column.name, plan.source->table(), count);
    if (columns.size() > 1) wishes.push_back({{std::move(columns), column.refers_to}});
  }
  return wishes;
}

std::vector<Wish> wishes_of(Job& job, const TablePlan& plan, Flags& flags) {
  std::vector<Wish> wishes = standing_wishes(job, plan);
  for (const SourceReference& declared : plan.source->table().references)
    wishes.push_back({declared});
  for (ColumnFlag& flag : flags.references) {
    const auto places = apply_flag(flag, plan.input.table, plan.source->table());
    if (!places) continue;
    const std::string target = snake_case(flag.value);
    // `--ref artist_id=artist` is not meant for the artists' own key.
    if (flag.table.empty() && target == plan.input.table &&
        copies_of(plan, *places) == plan.table.key) {
      continue;
    }
    std::erase_if(wishes, [&](const Wish& wish) { return wish.reference.columns == *places; });
    if (!flag.value.empty()) wishes.push_back({{*places, target}, &flag});
  }
  return wishes;
}

// Whether the key of `from` is that of `to`, or is made of it.
bool key_leads_to(Job& job, const TablePlan& from, const TablePlan& to) {
  return &from == &to || std::ranges::any_of(from.table.key, [&](std::size_t part) {
    const std::string& target = from.table.columns[part].refers_to;
    return !target.empty() && key_leads_to(job, *job.find(target), to);
  });
}

// A reference of several columns is a further column, which holds them as a tuple.
std::size_t tuple_column(TablePlan& plan, const SourceReference& reference) {
  const Places parts = copies_of(plan, reference.columns);
  std::vector<std::string_view> names;
  for (const std::size_t part : parts) names.push_back(plan.table.columns[part].name);
  const std::string name = fmt::format("{}_{}", fmt::join(names, "_"), kTupleSuffix);
  const ColumnPlan how = {ColumnPlan::Origin::kTuple, reference.columns};
  const auto found = std::ranges::find(plan.table.columns, name, &table::TableColumn::name);
  if (found == plan.table.columns.end()) {
    plan.notes.push_back(fmt::format("the reference from {} to {} is a new column, {}",
                                     plan.names(parts), reference.table, name));
    return add_column(plan, {.name = name, .type = ValueType::kTuple}, how);
  }
  const auto place = static_cast<std::size_t>(found - plan.table.columns.begin());
  if (!plan.columns[place].given()) plan.columns[place] = how;
  return place;
}

// Returns what stands in the way, if anything does.
std::string add_reference(Job& job, TablePlan& plan, const SourceReference& reference) {
  const TablePlan* target = job.find(reference.table);
  if (target == nullptr) return "there is no table " + reference.table;
  const std::string& name = target->table.name;
  const bool single = reference.columns.size() == 1;
  const Places parts = copies_of(plan, reference.columns);
  const bool holds_tuples = single && plan.table.columns[parts[0]].type == ValueType::kTuple;
  const Places& declared = target->source ? target->source->table().key : Places();
  if (parts.size() != target->table.key.size() && !holds_tuples) {
    return fmt::format("the key of {} is {}", name, target->names(target->table.key));
  }
  if (!declared.empty() && copies_of(*target, declared) != target->table.key) {
    return fmt::format("the key of {} is not the one that it declares", name);
  }
  const std::size_t place = single ? parts[0] : tuple_column(plan, reference);
  table::TableColumn& column = plan.table.columns[place];
  if (column.refers_to == name) return {};
  if (!column.refers_to.empty()) return "it already refers to " + column.refers_to;
  if (plan.before(place) != nullptr)
    return "it is stored as a plain column, and types never change";
  if (plan.in_key(place) && key_leads_to(job, *target, plan))
    return "a key would be made of itself";
  column.refers_to = name;
  column.on_delete = reference.on_delete;
  if (column.on_delete == OnDelete::kNullify && (column.required || plan.in_key(place))) {
    column.on_delete = OnDelete::kRestrict;  // which is what it comes to
  }
  return {};
}

Status add_references(Job& job, TablePlan& plan, Flags& flags) {
  for (const Wish& wish : wishes_of(job, plan, flags)) {
    const std::string obstacle = add_reference(job, plan, wish.reference);
    if (obstacle.empty()) continue;
    const std::string what =
        fmt::format("the reference from {} to {}",
                    plan.names(copies_of(plan, wish.reference.columns)), wish.reference.table);
    if (wish.flag != nullptr) {
      return fail(Code::kInvalid,
                  fmt::format("table {} cannot have {}: {}", plan.table.name, what, obstacle),
                  wish.flag->text);
    }
    plan.notes.push_back(fmt::format("not carried over: {}; {}", what, obstacle));
  }
  return {};
}

// The columns that hold parts of other tables' keys, each with the type of its part.
std::vector<std::pair<std::size_t, ColumnType>> needed_types(Job& job, const TablePlan& plan) {
  std::vector<std::pair<std::size_t, ColumnType>> needed;
  for (std::size_t place = 0; place < plan.columns.size(); ++place) {
    const table::TableColumn& column = plan.table.columns[place];
    if (column.refers_to.empty() || !plan.columns[place].given()) continue;
    const table::Table& target = job.find(column.refers_to)->table;
    const Places holders = copies_of(plan, plan.columns[place].from);
    if (holders.size() != target.key.size()) continue;
    for (std::size_t i = 0; i < holders.size(); ++i) {
      const table::TableColumn& part = target.columns[target.key[i]];
      needed.push_back({holders[i], {part.type, part.sql_type, column.many}});
    }
  }
  return needed;
}

// Gives them those types: the ones in the table's own key, or all.
Status settle_types(Job& job, TablePlan& plan, bool only_key) {
  auto needed = needed_types(job, plan);
  std::erase_if(needed, [&](const auto& need) { return only_key && !plan.in_key(need.first); });
  bool changed = false;
  for (const auto& [place, type] : needed) {
    table::TableColumn& column = plan.table.columns[place];
    if (column.type == ValueType::kNil) column.type = type.type;
    if (column.type == type.type) continue;
    plan.wanted.existing[plan.source->table().columns[plan.columns[place].from[0]].name] = type;
    changed = true;
  }
  if (changed) VARVE_TRY(reopen(plan));
  for (const auto& [place, type] : needed) {
    if (plan.table.columns[place].type == type.type) continue;
    return fail(Code::kInvalid,
                fmt::format("the key that it refers to is of type {}", column_type_name(type)),
                fmt::format("table {}, column {}", plan.table.name, plan.names({place})),
                "give both the same --type");
  }
  return {};
}

void default_types(TablePlan& plan, bool only_key) {
  for (std::size_t place = 0; place < plan.columns.size(); ++place) {
    table::TableColumn& column = plan.table.columns[place];
    if (column.type != ValueType::kNil || (only_key && !plan.in_key(place))) continue;
    column.type = ValueType::kString;
    plan.notes.push_back(
        fmt::format("{} has no values, so it is text; --type chooses another type", column.name));
  }
}

KeyShape shape_of_key(Job& job, const std::string& name) {
  const table::Table& table = job.find(name)->table;
  KeyShape shape{ValueType::kTuple};
  for (const std::size_t part : table.key) {
    const table::TableColumn& column = table.columns[part];
    shape.parts.push_back(column.refers_to.empty() ? KeyShape{column.type}
                                                   : shape_of_key(job, column.refers_to));
  }
  return shape.parts.size() == 1 ? shape.parts[0] : shape;
}

void shape_tuples(Job& job, TablePlan& plan) {
  for (std::size_t place = 0; place < plan.columns.size(); ++place) {
    const table::TableColumn& column = plan.table.columns[place];
    if (column.type == ValueType::kTuple && !column.refers_to.empty() && !column.many &&
        plan.columns[place].origin == ColumnPlan::Origin::kCopied) {
      plan.columns[place].shape = shape_of_key(job, column.refers_to);
    }
  }
}

// How badly a table needs others of `waiting` to be written first.
enum class Need : std::uint8_t { kNone, kOptional, kRequired, kKey };

Need need_of(const TablePlan& plan, const std::vector<TablePlan>& waiting) {
  Need need = Need::kNone;
  for (std::size_t place = 0; place < plan.columns.size(); ++place) {
    const table::TableColumn& column = plan.table.columns[place];
    const auto is_target = [&](auto& other) { return other.table.name == column.refers_to; };
    if (column.refers_to.empty() || is_target(plan) || std::ranges::none_of(waiting, is_target)) {
      continue;
    }
    const Need own = column.required ? Need::kRequired : Need::kOptional;
    need = std::max(need, plan.in_key(place) ? Need::kKey : own);
  }
  return need;
}

void sort_tables(Job& job) {
  std::vector<TablePlan> waiting = std::exchange(job.tables, {});
  while (!waiting.empty()) {
    const auto need = [&](const TablePlan& plan) { return need_of(plan, waiting); };
    auto next = std::ranges::find(waiting, Need::kNone, need);
    if (next == waiting.end()) next = std::ranges::min_element(waiting, {}, need);
    job.tables.push_back(std::move(*next));
    waiting.erase(next);
  }
}

}  // namespace

Status plan_references(Job& job, Flags& flags) {
  for (TablePlan& plan : job.tables) {
    if (plan.source) VARVE_TRY(add_references(job, plan, flags));
  }
  sort_tables(job);
  // A key is made only of earlier tables' keys, but other columns may refer to later ones.
  for (const bool only_key : {true, false}) {
    for (TablePlan& plan : job.tables) {
      VARVE_TRY(settle_types(job, plan, only_key));
      default_types(plan, only_key);
    }
  }
  for (TablePlan& plan : job.tables) shape_tuples(job, plan);
  return {};
}

}  // namespace varve::transfer::importer
