#pragma once

#include "edn/form.h"
#include "transfer/import/flags.h"
#include "transfer/import/job.h"

// The stages of an import, in order. Only the last writes anything.
namespace varve::transfer::importer {

// Opens the inputs, and settles every table's columns and key.
Status plan_tables(Job& job, std::vector<Input> inputs, Flags& flags);
// The columns that should identify a new table's rows, or none. It notes why.
Result<Places> infer_key(Job& job, TablePlan& plan, const Places& references);
// Settles the references, with the types that they need, and sorts the tables by them.
Status plan_references(Job& job, Flags& flags);

// The values that a source has in one column or several, where they are unique or refer to rows.
struct ValueList {
  Places columns;
  KeyList values;
};
struct SourceValues {
  std::vector<ValueList> uniques;
  std::vector<ValueList> references;  // a repeated value may be listed for its first row alone
};
// Checks, in one pass, all that a source can get wrong by itself. Fills in plan.keys.
Result<SourceValues> check_source(Job& job, TablePlan& plan);
// Checks every table, and settles which rows are written or deleted when.
Status check_tables(Job& job);
// Follows the deletions through the stored references, refusing what the database would.
Status check_deletions(Job& job);

// What changes in the schema before the rows are written, and after. Each may be empty.
edn::Form opening_definitions(const Job& job);
edn::Form closing_definitions(const Job& job);
// Counts what it commits in `report`, even if it then fails.
Status commit_tables(Job& job, ImportReport& report);

// The most columns that a composite can have.
inline constexpr std::size_t kMaxMembers = 8;

// Adds a column, under a name like `column.name` that is free.
std::size_t add_column(TablePlan& plan, table::TableColumn column, ColumnPlan how);
// The table's columns that copy these of its source.
Places copies_of(const TablePlan& plan, const Places& in_source);
// Opens the source again, after plan.wanted has changed.
Status reopen(TablePlan& plan);

}  // namespace varve::transfer::importer
