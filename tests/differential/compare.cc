#include "differential/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "edn/text.h"
#include "query/tuning.h"

namespace varve::test {
namespace {

using namespace reference;  // NOLINT(google-build-using-namespace)

std::string listed(Forms rows) {
  constexpr std::size_t kShown = 12;
  const std::size_t count = rows.size();
  rows.resize(std::min(count, kShown));
  return fmt::format("{} ({} in all)", edn::print(Form::vector(rows)), count);
}

// As multisets.
std::string compare_rows(Forms actual, Forms expected) {
  std::ranges::sort(actual);
  std::ranges::sort(expected);
  Forms missing;
  Forms extra;
  std::ranges::set_difference(expected, actual, std::back_inserter(missing));
  std::ranges::set_difference(actual, expected, std::back_inserter(extra));
  if (missing.empty() && extra.empty()) return "";
  return fmt::format("wrong rows, of {} expected\nmissing {}\nextra   {}", expected.size(),
                     listed(missing), listed(extra));
}

// Averages and variances depend on the order of addition in their last bits.
Form rounded(const Form& row) {
  Forms cells(row.items().begin(), row.items().end());
  for (Form& cell : cells) {
    if (!cell.is(Kind::kDouble) || !std::isnormal(cell.as_double())) continue;
    cell = Form::real(std::floor(cell.as_double() * 1e6 + 0.3183) / 1e6);
  }
  return Form::vector(cells);
}

Forms as_rows(const Committed& committed) {
  Forms rows;
  for (const Fact& fact : committed.facts) {
    rows.push_back(Form::vector({Form::integer(fact.e), Form::integer(fact.a), fact.v,
                                 Form::integer(fact.t), Form::boolean(fact.added)}));
  }
  for (const auto& [tempid, e] : committed.tempids) {
    rows.push_back(Form::vector({Form::string(tempid), Form::integer(e)}));
  }
  return rows;
}

Db seen_through(Db db, const View& view) {
  if (view.as_of) db = db.as_of(*view.as_of);
  if (view.since) db = db.since(*view.since);
  return view.history ? db.history() : db;
}

Result<Forms> ask(const Db& db, const Question& question, const query::Tuning& tuning) {
  std::vector<Db> sources;
  for (const View& view : question.views) sources.push_back(seen_through(db, view));
  Forms found;
  std::size_t width = 0;
  const query::Sink sink{.begin = [&](const query::Header& header) -> Status {
                           width = header.columns.size();
                           return {};
                         },
                         .rows = [&](const query::Rows& rows) -> Status {
                           for (std::size_t row = 0; row < rows.size(); ++row) {
                             Forms cells;
                             for (std::size_t i = 0; i < width; ++i)
                               cells.push_back(rows.cell(row, i));
                             found.push_back(rounded(Form::vector(cells)));
                           }
                           return {};
                         }};
  const query::Options options{.limits = {.max_query_time = 20'000, .max_query_threads = 2}};
  const Status status = query::run(question.query, {sources, question.args}, options, sink, tuning);
  if (!status) return std::unexpected(status.error());
  return found;
}

std::string compare_found(const Result<Forms>& actual, const Answer& expected) {
  if (!actual) return "query failed: " + actual.error().message();
  Forms rows;
  std::ranges::transform(expected.rows, std::back_inserter(rows), rounded);
  if (expected.single && !rows.empty()) {
    const bool any_will_do = !expected.ordered && actual->size() == 1;
    if (any_will_do && std::ranges::count(rows, actual->front()) > 0) return "";
    rows.resize(1);
  }
  if (!expected.ordered) return compare_rows(*actual, rows);
  if (*actual == rows) return "";
  return fmt::format("wrong rows or order\nexpected {}\nfound    {}", listed(rows),
                     listed(*actual));
}

}  // namespace

std::string compare_commits(const Result<Committed>& actual,
                            const std::optional<Committed>& expected) {
  if (!actual) return expected ? "refused: " + actual.error().message() : "";
  if (!expected) return "committed, but must be refused";
  return compare_rows(as_rows(*actual), as_rows(*expected));
}

// Once as usual, and once the ways that large inputs take.
std::string compare_answers(const Db& db, const Question& question, const Answer& expected) {
  constexpr query::Tuning kAsIfLarge = {.parallel_cost = 0,
                                        .morsel_rows = 0,
                                        .partial_groups = 2,
                                        .late_rows = 0,
                                        .late_leeway = 1e30};
  std::string fault = compare_found(ask(db, question, {}), expected);
  if (!fault.empty()) return fault;
  fault = compare_found(ask(db, question, kAsIfLarge), expected);
  return fault.empty() ? fault : "as if large: " + fault;
}

}  // namespace varve::test
