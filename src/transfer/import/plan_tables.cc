#include <fmt/format.h>

#include <algorithm>

#include "transfer/files/names.h"
#include "transfer/import/stages.h"

namespace varve::transfer::importer {
namespace {

using Origin = ColumnPlan::Origin;

constexpr std::string_view kRowNumber = "row_number";

template <typename Typed>
ColumnType type_of(const Typed& column) {
  return {column.type, column.sql_type, column.many};
}

// Only a stored column can have a name that is not in snake case already.
std::optional<std::size_t> column_named(const TablePlan& plan, std::string_view name) {
  const std::vector<table::TableColumn>& columns = plan.table.columns;
  const auto found = std::ranges::find(columns, name, &table::TableColumn::name);
  if (found != columns.end()) return static_cast<std::size_t>(found - columns.begin());
  for (std::size_t place = 0; plan.before(place) != nullptr; ++place) {
    if (snake_case(columns[place].name) == name) return place;
  }
  return std::nullopt;
}

Status add_input(Job& job, Input input) {
  if (input.table.empty() || input.table == "db" || input.table == "varve") {
    return fail(Code::kInvalid, fmt::format("a table cannot be named \"{}\"", input.table), {},
                "name it with --table");
  }
  TablePlan* plan = job.find(input.table);
  if (plan == nullptr) plan = &job.tables.emplace_back(TablePlan{.table = {.name = input.table}});
  if (plan->input.open) {
    return fail(Code::kInvalid, "two of the sources have a table " + input.table, {},
                "import them one after the other");
  }
  plan->input = std::move(input);
  return {};
}

Status open_source(TablePlan& plan, Flags& flags) {
  for (const table::TableColumn& column : plan.table.columns) {
    if (plan.wanted.existing.emplace(snake_case(column.name), type_of(column)).second) continue;
    return fail(
        Code::kConflict,
        fmt::format("two of its columns are both {} in lower snake case", snake_case(column.name)),
        "table " + plan.table.name, "rename one of the attributes");
  }
  for (const ColumnFlag& flag : flags.types) {
    if (!flag.table.empty() && flag.table != plan.input.table) continue;
    VARVE_ASSIGN(plan.wanted.forced[flag.columns[0]], parse_column_type(flag.value));
  }
  VARVE_ASSIGN(plan.source, plan.input.open(plan.wanted));
  for (ColumnFlag& flag : flags.types) apply_flag(flag, plan.input.table, plan.source->table());
  if (!plan.source->table().columns.empty()) return {};
  return fail(Code::kInvalid, "there are no columns to import", plan.input.table);
}

// Gives a new column its source's type, and refuses another type for a stored one.
Status adopt_type(TablePlan& plan, std::size_t place) {
  table::TableColumn& column = plan.table.columns[place];
  const SourceColumn& given = plan.source->table().columns[plan.columns[place].from[0]];
  if (given.type == ValueType::kNil) return {};
  if (plan.before(place) == nullptr) {
    std::tie(column.type, column.sql_type, column.many) =
        std::tie(given.type, given.sql_type, given.many);
  }
  if (column.type == given.type && column.many == given.many) return {};
  return fail(Code::kConflict,
              fmt::format("its type is {}, and cannot become {}", column_type_name(type_of(column)),
                          column_type_name(type_of(given))),
              fmt::format("table {}, column {}", plan.table.name, column.name),
              "leave out --type, or give the column or the table another name");
}

Status match_columns(TablePlan& plan) {
  const std::vector<SourceColumn>& given = plan.source->table().columns;
  for (std::size_t from = 0; from < given.size(); ++from) {
    const ColumnPlan how = {Origin::kCopied, {from}, given[from].required};
    std::optional<std::size_t> place = column_named(plan, given[from].name);
    if (!place) place = add_column(plan, {.name = given[from].name}, how);
    plan.columns[*place] = how;
    VARVE_TRY(adopt_type(plan, *place));
  }
  return {};
}

Status keep_stored_key(TablePlan& plan, const ColumnFlag* flag, const Places& wanted) {
  const Places& key = plan.table.key;
  const std::string is = fmt::format("the key of table {} is {}", plan.table.name, plan.names(key));
  if (flag != nullptr && !std::ranges::is_permutation(wanted, key)) {
    return fail(Code::kConflict, is + ", and never changes", flag->text,
                "leave out --key, or import into another table with --table");
  }
  if (key.size() == 1 && !plan.columns[key[0]].given() &&
      plan.table.columns[key[0]].type == ValueType::kLong &&
      plan.table.columns[key[0]].name.starts_with(kRowNumber)) {
    plan.columns[key[0]].origin = Origin::kRowNumber;
    plan.notes.push_back(fmt::format(
        "the key is {}, so each row replaces the one stored at its position", plan.names(key)));
  }
  for (const std::size_t part : key) {
    if (plan.columns[part].given()) continue;
    return fail(Code::kInvalid,
                fmt::format("{}, and there is no column {}", is, plan.names({part})),
                plan.input.table, "add the column, or import into another table with --table");
  }
  return {};
}

void add_row_number(TablePlan& plan) {
  add_column(plan, {.name = std::string(kRowNumber), .type = ValueType::kLong},
             {Origin::kRowNumber});
  std::ranges::rotate(plan.table.columns, plan.table.columns.end() - 1);
  std::ranges::rotate(plan.columns, plan.columns.end() - 1);
  plan.table.key = {0};
  plan.notes.push_back(fmt::format(
      "no id or name tells the rows apart, so the key is a new column, {}; --key chooses another",
      plan.names({0})));
}

Places referring_columns(const TablePlan& plan, Flags& flags) {
  Places in_source;
  for (const SourceReference& reference : plan.source->table().references) {
    std::ranges::copy(reference.columns, std::back_inserter(in_source));
  }
  for (ColumnFlag& flag : flags.references) {
    const auto places = apply_flag(flag, plan.input.table, plan.source->table());
    if (!places || flag.value.empty() || snake_case(flag.value) == plan.input.table) continue;
    std::ranges::copy(*places, std::back_inserter(in_source));
  }
  return copies_of(plan, in_source);
}

Status choose_key(Job& job, TablePlan& plan, Flags& flags) {
  const ColumnFlag* chosen = nullptr;
  Places key = plan.source->table().key;
  for (ColumnFlag& flag : flags.keys) {
    if (auto places = apply_flag(flag, plan.input.table, plan.source->table())) {
      std::tie(chosen, key) = std::pair(&flag, *std::move(places));
    }
  }
  key = copies_of(plan, key);
  if (plan.stored) return keep_stored_key(plan, chosen, key);

  const auto is_many = [&](std::size_t part) { return plan.table.columns[part].many; };
  if (key.size() > kMaxMembers || std::ranges::any_of(key, is_many)) {
    const std::string why = fmt::format("a key has at most {} columns, and no arrays", kMaxMembers);
    if (chosen != nullptr) return fail(Code::kInvalid, why, chosen->text);
    plan.notes.push_back(fmt::format("not carried over: the key {}; {}", plan.names(key), why));
    key.clear();
  }
  if (key.empty()) {
    VARVE_ASSIGN(key, infer_key(job, plan, referring_columns(plan, flags)));
  }
  plan.table.key = key;
  if (key.empty()) add_row_number(plan);
  return {};
}

// Varve counts a missing member as a value, where SQL lets such rows repeat.
void adopt_composite(TablePlan& plan, const Places& in_source) {
  const Places members = copies_of(plan, in_source);
  const auto same = [&](const Places& other) {
    return std::ranges::is_permutation(other, members);
  };
  if (std::ranges::any_of(plan.table.uniques, same)) return;
  const auto any = [&](bool SourceColumn::* property) {
    return std::ranges::any_of(
        in_source, [&](std::size_t from) { return plan.source->table().columns[from].*property; });
  };
  std::string_view obstacle;
  if (any(&SourceColumn::has_gaps)) obstacle = "some rows lack one of its columns";
  if (any(&SourceColumn::many) || members.size() > kMaxMembers)
    obstacle = "no composite can hold it";
  if (obstacle.empty() && plan.stored) obstacle = "an import adds those only to a new table";
  if (obstacle.empty()) return plan.table.uniques.push_back(members);
  plan.notes.push_back(
      fmt::format("not carried over: unique {}; {}", plan.names(members), obstacle));
}

void adopt_constraints(TablePlan& plan) {
  const Places& key = plan.table.key;
  for (std::size_t place = 0; place < plan.columns.size(); ++place) {
    table::TableColumn& column = plan.table.columns[place];
    if (!plan.in_key(place)) {
      column.required = column.required || plan.columns[place].declared_required;
    } else if (!plan.stored) {
      (key.size() == 1 ? column.unique : column.required) = true;
    }
  }
  for (const Places& in_source : plan.source->table().uniques) {
    const Places members = copies_of(plan, in_source);
    if (std::ranges::is_permutation(members, key)) continue;
    if (members.size() > 1) {
      adopt_composite(plan, in_source);
    } else if (plan.table.columns[members[0]].many) {
      plan.notes.push_back(
          fmt::format("not carried over: unique {}; it is an array", plan.names(members)));
    } else {
      plan.table.columns[members[0]].unique = true;
    }
  }
}

// Before any key is inferred, which a misspelt --key would otherwise lead to.
Status refuse_unused(Job& job, Flags& flags) {
  std::vector<std::string> known;
  for (const TablePlan& plan : job.tables) {
    if (!plan.source) continue;
    for (auto* group : {&flags.keys, &flags.references}) {
      for (ColumnFlag& flag : *group) apply_flag(flag, plan.input.table, plan.source->table());
    }
    std::vector<std::string_view> names;
    for (const SourceColumn& column : plan.source->table().columns) names.push_back(column.name);
    known.push_back(fmt::format("{} has {}", plan.input.table, fmt::join(names, ", ")));
  }
  for (const auto* group : {&flags.keys, &flags.types, &flags.references}) {
    const auto unused = std::ranges::find(*group, false, &ColumnFlag::used);
    if (unused == group->end()) continue;
    return fail(Code::kInvalid, "there is no such column", unused->text,
                fmt::format("{}", fmt::join(known, "; ")));
  }
  return {};
}

}  // namespace

std::size_t add_column(TablePlan& plan, table::TableColumn column, ColumnPlan how) {
  const std::string stem = column.name;
  for (int n = 2; column_named(plan, column.name); ++n) {
    column.name = fmt::format("{}_{}", stem, n);
  }
  const std::string_view space =
      plan.stored ? namespace_of(plan.stored->key_attribute) : plan.table.name;
  column.attribute = fmt::format("{}/{}", space, column.name);
  plan.table.columns.push_back(std::move(column));
  plan.columns.push_back(std::move(how));
  return plan.columns.size() - 1;
}

Places copies_of(const TablePlan& plan, const Places& in_source) {
  Places places;
  for (const std::size_t from : in_source) {
    const auto copy = std::ranges::find_if(plan.columns, [&](const ColumnPlan& how) {
      return how.origin == Origin::kCopied && how.from[0] == from;
    });
    places.push_back(static_cast<std::size_t>(copy - plan.columns.begin()));
  }
  return places;
}

Status reopen(TablePlan& plan) {
  VARVE_ASSIGN(auto source, plan.input.open(plan.wanted));
  const auto name = &SourceColumn::name;
  if (source->table().rows != plan.rows() ||
      !std::ranges::equal(source->table().columns, plan.source->table().columns, {}, name, name)) {
    return fail(Code::kConflict, "it changed while it was being read", plan.input.table,
                "import again");
  }
  plan.source = std::move(source);
  for (std::size_t place = 0; place < plan.columns.size(); ++place) {
    if (plan.columns[place].origin == Origin::kCopied) VARVE_TRY(adopt_type(plan, place));
  }
  return {};
}

Status plan_tables(Job& job, std::vector<Input> inputs, Flags& flags) {
  VARVE_ASSIGN(const std::vector<table::Table> stored, job.destination.tables());
  for (const table::Table& table : stored) {
    job.tables.push_back({table, table, std::vector<ColumnPlan>(table.columns.size())});
  }
  for (Input& input : inputs) VARVE_TRY(add_input(job, std::move(input)));
  for (TablePlan& plan : job.tables) {
    if (plan.input.open) VARVE_TRY(open_source(plan, flags));
  }
  VARVE_TRY(refuse_unused(job, flags));
  for (TablePlan& plan : job.tables) {
    if (!plan.source) continue;
    VARVE_TRY(match_columns(plan));
    VARVE_TRY(choose_key(job, plan, flags));
    adopt_constraints(plan);
  }
  return {};
}

}  // namespace varve::transfer::importer
