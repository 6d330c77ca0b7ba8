#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "query/tuning.h"
#include "support/test_db.h"

namespace varve::query {

using test::fails_with;
using test::must;
using test::TestDb;

// Where a test's datoms lie. Split: in a run for each transaction, but the last is in memory.
enum class Layout : std::uint8_t { kInMemory, kIndexed, kSplit };
inline constexpr std::array kLayouts = {Layout::kInMemory, Layout::kIndexed, Layout::kSplit};

inline Result<tx::Prepared> transact(TestDb& db, const edn::Form& forms, Layout layout) {
  if (layout == Layout::kSplit) db.index();
  Result<tx::Prepared> prepared = db.transact(forms);
  if (prepared && layout == Layout::kIndexed) db.merge();
  return prepared;
}

// :current, :history, {:as-of t}, {:since t}, or a vector of those to apply in turn.
inline Db view_of(Db db, const edn::Form& view) {
  if (view.is_keyword("history")) return db.history();
  if (const edn::Form* t = view.find("as-of")) return db.as_of(t->as_long());
  if (const edn::Form* t = view.find("since")) return db.since(t->as_long());
  if (!view.is_sequence()) return db;
  for (const edn::Form& part : view.items()) db = view_of(db, part);
  return db;
}

// With two threads, it makes even a few rows take the ways that suit large inputs.
inline constexpr Tuning kAsIfLarge = {
    .parallel_cost = 0, .morsel_rows = 0, .partial_groups = 2, .late_rows = 0, .late_leeway = 1e30};
inline constexpr Options kTwoThreads = {.limits = {.max_query_threads = 2}};

struct Answer {
  Shape shape = Shape::kRelation;
  std::vector<edn::Form> items;

  [[nodiscard]] bool is_single() const { return shape == Shape::kScalar || shape == Shape::kTuple; }
};

inline Result<Answer> answer(const edn::Form& query, const Inputs& inputs,
                             const Options& options = {}, const Tuning& tuning = {}) {
  Header header;
  std::vector<Rows> batches;
  const auto begin = [&](const Header& given) {
    header = given;
    return Status();
  };
  const auto take = [&](Rows rows) {
    EXPECT_GT(rows.size(), 0U);
    batches.push_back(std::move(rows));
    return Status();
  };
  VARVE_TRY(run(query, inputs, options, {begin, take}, tuning));
  // Only now, since rows must outlive their query.
  Answer result{header.shape};
  for (const Rows& rows : batches) {
    for (std::size_t row = 0; row < rows.size(); ++row)
      result.items.push_back(rows.item(header, row));
  }
  return result;
}

// `text` is a query and then its arguments.
inline Result<Answer> answer(const Db& db, std::string_view text, const Options& options = {},
                             const Tuning& tuning = {}) {
  const std::vector<edn::Form> forms = must(edn::read_all(text, {.max_nesting = 1000}));
  return answer(forms[0], {{&db, 1}, std::span(forms).subspan(1)}, options, tuning);
}

inline std::string print_sorted(std::vector<edn::Form> items) {
  std::ranges::sort(items);
  return edn::print(edn::Form::vector(std::move(items)));
}

}  // namespace varve::query
