// The SQL conditions of shapes, which devices send, and of rules.
#include <gtest/gtest.h>

#include <sstream>

#include "fuzz/target.h"
#include "where/fixture.h"

namespace varve::fuzz {
namespace {

// What a filter finds through its cover is what it matches row by row.
bool run_condition(std::string_view input) {
  static const test::TestDb kDb = where::example_db();
  static const table::TableView kView = test::must(table::open_table(kDb.db(), "item"));
  static const std::vector<where::OwnedRow> kRows = where::all_rows(kView);
  const Result<where::Condition> condition = where::rule_on(kDb.db(), input);
  if (!condition) return false;
  const Result<where::Filter> filter = condition->resolve(
      kDb.db(), {{"sub", R"("ann")"}, {"rank", "1"}, {"admin", "true"}, {"app", R"({"orgId":1})"}});
  if (!filter) return false;
  std::vector<EntityId> matching;
  for (const where::OwnedRow& row : kRows) {
    if (filter->matches(row.views())) matching.push_back(row.entity);
  }
  EXPECT_EQ(where::entities_of(where::rows_matching, kView, *filter), matching);
  return true;
}

Inputs condition_seeds() {
  Inputs seeds;
  for (const char* const name : {"own.txt", "rules.txt", "shapes.txt"}) {
    std::istringstream lines(where::case_file(name));
    for (std::string line; std::getline(lines, line);) {
      if (line.contains(" => ")) seeds.push_back(line.substr(0, line.rfind(" => ")));
    }
  }
  return seeds;
}

}  // namespace

const Target kWhere = {"where", run_condition, condition_seeds};

}  // namespace varve::fuzz
