#include <fmt/core.h>

#include <algorithm>

#include "transfer/import/stages.h"

namespace varve::transfer::importer {
namespace {

Status match_rows(Job& job, TablePlan& plan) {
  VARVE_TRY(job.need_stored_keys(plan));
  return match_keys(*plan.stored_keys, *plan.keys,
                    [&](const KeyEntry& stored, const KeyEntry* given) {
                      if (given != nullptr) {
                        plan.matched.add(stored.row);
                        plan.known.add(given->row);
                      } else if (job.options.replace) {
                        plan.doomed.add(stored.row);
                      }
                    });
}

Status check_absent_columns(const Job& job, const TablePlan& plan) {
  if (plan.known.size() == plan.rows()) return {};
  for (std::size_t column = 0; column < plan.columns.size(); ++column) {
    if (plan.columns[column].given() || !plan.table.columns[column].required) continue;
    std::uint64_t row = 0;
    while (plan.known.has(row)) ++row;
    VARVE_ASSIGN(const ShownRow shown, job.show(plan, Side::kSource, plan.table.key, row));
    return fail(
        Code::kInvalid,
        fmt::format("this row is new, and lacks the required column {}", plan.names({column})),
        shown.place, "add that column");
  }
  return {};
}

// A source vouches only for its own rows.
void limit_new_constraints(TablePlan& plan) {
  if (plan.matched.size() + plan.doomed.size() == plan.stored_rows) return;
  for (std::size_t place = 0; place < plan.columns.size(); ++place) {
    table::TableColumn& column = plan.table.columns[place];
    const table::TableColumn* old = plan.before(place);
    const auto give_up = [&](bool& constraint, std::string_view name) {
      if (!std::exchange(constraint, false)) return;
      plan.notes.push_back(fmt::format(
          "not carried over: {} {}; the table has rows that the source lacks", name, column.name));
    };
    if (old == nullptr || !old->required) give_up(column.required, "required");
    if (old != nullptr && !old->unique) give_up(column.unique, "unique");
  }
}

// Finds the stored rows that hold unique values which the source gives to other rows, and sees to
// it that they let go in time.
class UniqueCheck {
 public:
  UniqueCheck(Job& job, TablePlan& plan, const ValueList& given)
      : job_(job), plan_(plan), given_(given) {}

  Status run();

 private:
  struct Contest {
    std::uint64_t given = 0;
    std::uint64_t stored = 0;
  };

  Result<KeyList> list_holdings(Side side);
  bool settle(const Contest& contest);
  [[nodiscard]] Status refuse(const Contest& contest, std::string_view why,
                              std::string remedy) const;

  Job& job_;
  TablePlan& plan_;
  const ValueList& given_;
  RowSet yielding_;  // stored rows that get other values
};

// Each of the values, with the key of the row that has it. A holding's row is that row.
Result<KeyList> UniqueCheck::list_holdings(Side side) {
  Places read = given_.columns;
  const Places value_cells = first_places(read.size());
  Places key_cells;
  for (const std::size_t part : plan_.table.key) key_cells.push_back(include(read, part));
  KeyList holdings(job_.spill, job_.list_capacity(1));
  std::vector<Fingerprint> keys;
  VARVE_TRY(job_.scan(plan_, side, read, [&](const Chunk& chunk) {
    keys.resize(chunk.size);
    for_each_key(chunk, key_cells, false,
                 [&](const KeyEntry& entry) { keys[entry.row - chunk.first] = entry.key; });
    for_each_key(chunk, value_cells, plan_.table.columns[read[0]].many, [&](const KeyEntry& entry) {
      holdings.add({combined(entry.key, keys[entry.row - chunk.first]), entry.row});
    });
    return Status();
  }));
  VARVE_TRY(holdings.finish());
  return holdings;
}

bool UniqueCheck::settle(const Contest& contest) {
  if (plan_.matched.has(contest.stored)) {
    yielding_.add(contest.stored);
    plan_.together.add(contest.given);
    return true;
  }
  if (!plan_.doomed.has(contest.stored)) return false;
  if (!plan_.referred_to.has(contest.stored)) {
    plan_.doomed_first.add(contest.stored);
    return true;
  }
  return std::ranges::all_of(given_.columns, [&](std::size_t column) {
    return plan_.columns[column].cleared = plan_.can_be_empty(column);
  });
}

Status UniqueCheck::refuse(const Contest& contest, std::string_view why, std::string remedy) const {
  const Places& key = plan_.table.key;
  VARVE_ASSIGN(const auto given, job_.show(plan_, Side::kSource, given_.columns, contest.given));
  VARVE_ASSIGN(const auto holder, job_.show(plan_, Side::kStored, key, contest.stored));
  return fail(
      Code::kConflict,
      fmt::format("{} is unique, and {} belongs to the stored row with {} {}{}",
                  plan_.names(given_.columns), given.values, plan_.names(key), holder.values, why),
      given.place, std::move(remedy));
}

Status UniqueCheck::run() {
  VARVE_ASSIGN(const KeyList held, list_holdings(Side::kStored));
  VARVE_ASSIGN(const KeyList wanted, list_holdings(Side::kSource));
  RowSet losing;  // stored rows with a value that the source does not leave them
  VARVE_TRY(match_keys(held, wanted, [&](const KeyEntry& holding, const KeyEntry* kept) {
    if (kept == nullptr) losing.add(holding.row);
  }));
  if (losing.empty()) return {};

  VARVE_ASSIGN(const KeyList values, job_.list(plan_, Side::kStored, given_.columns));
  std::optional<Contest> lost;
  VARVE_TRY(match_keys(given_.values, values, [&](const KeyEntry& given, const KeyEntry* stored) {
    if (stored == nullptr || !losing.has(stored->row)) return;
    const Contest contest = {given.row, stored->row};
    if (!settle(contest) && (!lost || given.row < lost->given)) lost = contest;
  }));
  if (lost && plan_.doomed.has(lost->stored)) {
    return refuse(*lost, ", which others refer to and so cannot be deleted first",
                  "give that row another value, then import again");
  }
  if (lost) return refuse(*lost, "", "change one of them, or delete that row with --replace");

  VARVE_TRY(match_keys(*plan_.stored_keys, *plan_.keys, [&](auto& stored, const KeyEntry* given) {
    if (given != nullptr && yielding_.has(stored.row)) plan_.together.add(given->row);
  }));
  if (job_.fits_a_batch(plan_, plan_.together.size())) return {};
  return fail(Code::kLimit,
              fmt::format("{} rows trade values of the unique {}, too many for one transaction",
                          plan_.together.size(), plan_.names(given_.columns)),
              plan_.input.table, "import the changes in several parts");
}

bool was_unique(const TablePlan& plan, const Places& columns) {
  const table::TableColumn* old = plan.before(columns[0]);
  return plan.stored_rows != 0 && (columns.size() > 1 || (old != nullptr && old->unique));
}

// Arranges for a column whose cells refer to rows that are written later.
Status postpone(const Job& job, TablePlan& plan, std::size_t column, std::uint64_t row) {
  const auto has_column = [&](const Places& set) { return std::ranges::count(set, column) != 0; };
  const bool in_composite = std::ranges::any_of(plan.table.uniques, has_column);
  if (plan.can_be_empty(column) && !in_composite) {
    plan.columns[column].deferred = true;
    return {};
  }
  if (plan.table.columns[column].refers_to == plan.table.name &&
      job.fits_a_batch(plan, plan.rows())) {
    for (std::uint64_t each = 0; each < plan.rows(); ++each) plan.together.add(each);
    return {};
  }
  if (!plan.stored) {
    for (const Places& members : plan.table.uniques) {
      if (!has_column(members)) continue;
      plan.notes.push_back(fmt::format(
          "not carried over: unique {}; it is in a cycle of references", plan.names(members)));
    }
    std::erase_if(plan.table.uniques, has_column);
    plan.columns[column].deferred = true;
    return {};
  }
  VARVE_ASSIGN(const ShownRow shown, job.show(plan, Side::kSource, {column}, row));
  return fail(Code::kConflict,
              fmt::format("{} is a row that is written later, and {} cannot be empty until then",
                          shown.values, plan.names({column})),
              shown.place, "import the rows that are referred to first");
}

Status refuse_dangling(const Job& job, const TablePlan& plan, std::size_t column, std::uint64_t row,
                       const TablePlan& target, bool deleted) {
  VARVE_ASSIGN(const ShownRow shown, job.show(plan, Side::kSource, {column}, row));
  std::string remedy = "add that row, or correct this one";
  if (plan.before(column) == nullptr && !plan.source->table().references.empty()) {
    remedy += fmt::format("; --ref {}.{}= imports it without the reference", plan.input.table,
                          plan.names({column}));
  }
  return fail(Code::kConflict,
              fmt::format("dangling reference: {} row of {} with {} {}",
                          deleted ? "--replace deletes the" : "there is no", target.table.name,
                          target.names(target.table.key), shown.values),
              shown.place, std::move(remedy));
}

Status check_reference(Job& job, TablePlan& plan, const ValueList& given) {
  const std::size_t column = given.columns[0];
  TablePlan& target = *job.find(plan.table.columns[column].refers_to);
  VARVE_TRY(job.need_stored_keys(target));
  const KeyList none(job.spill, 1);
  KeyCursor stored(*target.stored_keys);

  constexpr std::uint64_t kNoRow = UINT64_MAX;
  std::uint64_t early = kNoRow;
  std::pair dangling(kNoRow, false);  // and whether its row is there, but doomed
  const auto comes_later = [&](std::uint64_t row, std::uint64_t referred) {
    if (&target != &plan) return &target > &plan;
    // Any of the rows that go first may be among the repeats that the list leaves out.
    return !plan.together.has(referred) && (referred > row || !plan.together.empty());
  };
  const KeyList& written = target.keys ? *target.keys : none;
  VARVE_TRY(match_keys(given.values, written, [&](const KeyEntry& entry, const KeyEntry* found) {
    if (found == nullptr) {
      const KeyEntry* old = stored.seek(entry.key);
      if (old != nullptr && !target.doomed.has(old->row)) return;
      dangling = std::min(dangling, {entry.row, old != nullptr});
    } else if (!target.known.has(found->row) && comes_later(entry.row, found->row)) {
      early = std::min(early, entry.row);
    }
  }));
  VARVE_TRY(stored.status());
  if (dangling.first != kNoRow) {
    return refuse_dangling(job, plan, column, dangling.first, target, dangling.second);
  }
  return early == kNoRow ? Status() : postpone(job, plan, column, early);
}

}  // namespace

Status check_tables(Job& job) {
  std::vector<SourceValues> values(job.tables.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    TablePlan& plan = job.tables[i];
    if (!plan.source) continue;
    VARVE_ASSIGN(values[i], check_source(job, plan));
    VARVE_TRY(match_rows(job, plan));
    VARVE_TRY(check_absent_columns(job, plan));
    limit_new_constraints(plan);
  }
  VARVE_TRY(check_deletions(job));
  for (std::size_t i = 0; i < values.size(); ++i) {
    TablePlan& plan = job.tables[i];
    for (const ValueList& given : values[i].uniques) {
      if (was_unique(plan, given.columns)) VARVE_TRY(UniqueCheck(job, plan, given).run());
    }
    for (const ValueList& given : values[i].references) {
      VARVE_TRY(check_reference(job, plan, given));
    }
  }
  return {};
}

}  // namespace varve::transfer::importer
