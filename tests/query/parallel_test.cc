// The ways that large inputs take: several threads, decimals as words, and reading after grouping.

#include <future>
#include <new>
#include <random>
#include <thread>

#include "model/decimal.h"
#include "model/fixed_decimal.h"
#include "query/data/vector.h"
#include "query/harness.h"
#include "query/parallel/helpers.h"

namespace varve::query {
namespace {

constexpr int kShops = 700;
constexpr int kSales = 9000;
constexpr Tuning kAsIfSmall = {.parallel_cost = 1e300, .late_rows = 1e300};

// Some shops lack a town or a number. A price has two decimals, but a few are odd.
const Db& sales_db() {
  static const Db db = [] {
    TestDb built(R"([{:db/ident :shop/n :db/valueType :db.type/long :db/unique :db.unique/identity}
                     {:db/ident :shop/town :db/valueType :db.type/string}
                     {:db/ident :sale/shop :db/valueType :db.type/ref}
                     {:db/ident :sale/n :db/valueType :db.type/long :db/index true}
                     {:db/ident :sale/day :db/valueType :db.type/long}
                     {:db/ident :sale/kind :db/valueType :db.type/string}
                     {:db/ident :sale/weight :db/valueType :db.type/double}
                     {:db/ident :sale/price :db/valueType :db.type/bigdec}])");
    std::mt19937 dice(1);
    const auto below = [&](int bound) { return static_cast<int>(dice() % bound); };
    std::string forms = "[";
    for (int n = 0; n < kShops; ++n) {
      if (n % 11 != 0) forms += fmt::format(R"([:db/add "{0}" :shop/n {0}])", n);
      if (n % 11 != 1) forms += fmt::format(R"([:db/add "{}" :shop/town "town {}"])", n, n % 9);
    }
    for (int n = 0; n < kSales; ++n) {
      const std::string price = n == 5000   ? "1.5"
                                : n == 8500 ? "123456789012345678901234.56"
                                            : fmt::format("{}.{:02}", below(900) - 99, below(100));
      forms += fmt::format(R"({{:sale/shop "{}" :sale/n {} :sale/day {} :sale/kind "kind {}"
                                :sale/weight {}.1 :sale/price {}M}})",
                           below(kShops), n, below(365), below(5), below(1000), price);
    }
    must(built.transact(forms + "]"));
    built.index(500);
    return built.db();
  }();
  return db;
}

std::string sales_outcome(std::string_view query, const Tuning& tuning,
                          const Options& options = kTwoThreads) {
  const Result<Answer> found = answer(sales_db(), query, options, tuning);
  return found ? print_sorted(found->items) : found.error().message();
}

constexpr std::string_view kByShop =
    "[:find ?n ?town (sum ?price) (count ?s) :where [?s :sale/shop ?shop] [?s :sale/price ?price]"
    " [?shop :shop/n ?n] [?shop :shop/town ?town]";

TEST(Parallel, GivesWhatOneThreadGives) {
  for (const std::string& query : std::vector<std::string>{
           fmt::format("{}]", kByShop),
           fmt::format("{} :order-by [(sum ?price) :desc] :offset 3 :limit 5]", kByShop),
           R"([:find ?kind (sum ?w) (avg ?p) (min ?p) (max ?w) (median ?p) (count-distinct ?day)
               :with ?s :where [?s :sale/kind ?kind] [?s :sale/weight ?w] [?s :sale/price ?p]
               [?s :sale/day ?day] [(< 10 ?day 300)]])",
           R"([:find (count ?a) :with ?b :where [?a :sale/n ?n] [(< ?n 900)] [?a :sale/day ?day]
               [?b :sale/day ?day]])",
           "[:find (sum ?day) :where [_ :sale/day ?day]]",
           "[:find ?p ?s :where [?s :sale/price ?p] :order-by ?p :limit 70]",
           "[:find (count ?s) :where [?s :sale/shop ?shop] (not [?shop :shop/n])]",
           R"([:find (sum ?q) :with ?s :where [?s :sale/day ?day] [(quot 1000 ?day) ?q]
               (not [?s :sale/day 0])])",
       }) {
    const std::string expected =
        print_sorted(must(answer(sales_db(), query, {}, kAsIfSmall)).items);
    EXPECT_NE(expected, "[]") << query;
    EXPECT_EQ(sales_outcome(query, kAsIfLarge), expected) << query;
    EXPECT_EQ(sales_outcome(query, {.parallel_cost = 0}), expected) << query;
  }
}

TEST(Parallel, QueriesShareTheThreads) {
  const std::string query = fmt::format("{}]", kByShop);
  const std::string expected = sales_outcome(query, kAsIfSmall);
  std::vector<std::jthread> askers;
  for (int i = 0; i < 4; ++i) {
    askers.emplace_back([&] {
      for (int n = 0; n < 5; ++n) EXPECT_EQ(sales_outcome(query, kAsIfLarge), expected);
    });
  }
}

TEST(Parallel, TheFirstRowThatFailsGivesTheError) {
  constexpr std::string_view kQuery =
      "[:find (sum ?x) :with ?s :where [?s :sale/weight ?w] [?s :sale/day ?day] [(> ?day 360)]"
      " [(subs ?w 0) ?x]]";
  const std::string expected = sales_outcome(kQuery, kAsIfSmall);
  EXPECT_TRUE(expected.contains("is not a string")) << expected;
  for (int i = 0; i < 10; ++i) EXPECT_EQ(sales_outcome(kQuery, kAsIfLarge), expected);
}

TEST(Parallel, ThreadsShareTheLimits) {
  const auto ask = [](std::string_view query, Options options) {
    options.limits.max_query_threads = 2;
    return answer(sales_db(), query, options, kAsIfLarge);
  };
  constexpr std::string_view kTwoScans =
      "[:find ?kind (sum ?w) :with ?s :where [?s :sale/kind ?kind] [?s :sale/weight ?w]]";
  must(ask(kTwoScans, {.fuel = 2 * kSales}));
  EXPECT_TRUE(fails_with(ask(kTwoScans, {.fuel = 2 * kSales - 1}), Code::kLimit, "fuel"));
  EXPECT_TRUE(fails_with(ask("[:find ?a ?b (count ?a) :where [?a :sale/n] [?b :sale/n]]",
                             {.limits = {.max_query_memory = 4 * kMiB}}),
                         Code::kLimit, "--max-query-memory"));
  EXPECT_TRUE(
      fails_with(ask("[:find (count ?a) :with ?b ?c :where [?a :sale/n] [?b :sale/n] [?c :sale/n]]",
                     {.limits = {.max_query_time = 20}}),
                 Code::kTimeout, "--max-query-time"));
}

TEST(Parallel, ASecondThreadNeedsLittleMoreMemory) {
  const auto fits = [](std::size_t bytes, std::size_t threads) {
    constexpr std::string_view kQuery =
        "[:find ?day (count-distinct ?m) :where [?a :sale/day ?day] [?b :sale/day ?day]"
        " [?a :sale/n ?n] [?b :sale/n ?k] [(* ?n ?k) ?m]]";
    const Options options{.limits = {.max_query_memory = bytes, .max_query_threads = threads}};
    return answer(sales_db(), kQuery, options, {.parallel_cost = 0}).has_value();
  };
  std::size_t bytes = kMiB;
  while (!fits(bytes, 1)) bytes += bytes / 8;
  EXPECT_GT(bytes, 2 * kMiB);
  EXPECT_TRUE(fits(bytes + bytes / 3, 2));
}

TEST(Parallel, WhatAHelperThrowsIsThrownOnTheQuerysThread) {
  // More often than there are helpers, so they must survive it.
  for (std::size_t round = 0; round <= Helpers::most_threads(); ++round) {
    std::promise<void> begun;
    const std::future<void> has_begun = begun.get_future();
    Helpers helpers(1, [&]() -> bool {
      begun.set_value();
      throw std::bad_alloc();
    });
    helpers.call();
    has_begun.wait();
    EXPECT_THROW(helpers.dismiss(), std::bad_alloc);
  }
}

TEST(LateReads, AttributesOfAGroupAreReadOnceAGroup) {
  const std::string query = fmt::format("{}]", kByShop);
  const std::string plan = must(explain(must(edn::read(query)), {{&sales_db(), 1}}, {}));
  EXPECT_TRUE(plan.contains("(count ?s) by ?shop\n")) << plan;
}

TEST(LateReads, AGroupThatIsDroppedCausesNoError) {
  const std::string unnumbered =
      " :with ?s :where [?s :sale/shop ?shop] [?shop :shop/n ?n] [(missing? $ ?shop :shop/n) ?no]";
  for (const std::string& query : {
           "[:find ?n (sum ?x)" + unnumbered + " [(if ?no \"none\" 1) ?x]]",
           "[:find ?n (sum ?x)" + unnumbered + " [(if ?no 0 1) ?one] [(quot 1 ?one) ?x]]",
       }) {
    EXPECT_EQ(must(answer(sales_db(), query, kTwoThreads, kAsIfLarge)).items.size(), 636U);
  }
}

// A call whose result is bound already runs row by row.
TEST(WordCalls, AgreeWithCallsOnSingleValues) {
  for (const std::string_view call :
       {"* ?p ?p 3", "- 1 ?p", "+ ?p 0.125M ?day", "* ?p 100000000000000000", "- ?w ?day",
        "* ?day ?day -1", "+ ?p ?w", "* ?p 0.00000000000000001M"}) {
    const std::string query = fmt::format(
        "[:find (count ?s) :where [?s :sale/price ?p] [?s :sale/weight ?w] [?s :sale/day ?day]"
        " [({0}) ?x] [({0}) ?x]]",
        call);
    EXPECT_EQ(sales_outcome(query, kAsIfLarge), "[[9000]]") << call;
  }
  for (const std::string_view call :
       {"< 0 ?p 100.5M", "<= ?p ?day", ">= ?w ?day", "!= ?day 7.0", "= ?day 7.00M", "> ?w 500"}) {
    const auto count = [&](std::string_view clauses) {
      return sales_outcome(fmt::format("[:find (count ?s) :where [?s :sale/price ?p]"
                                       " [?s :sale/weight ?w] [?s :sale/day ?day] {}]",
                                       clauses),
                           kAsIfLarge);
    };
    EXPECT_EQ(count(fmt::format("[({})]", call)),
              count(fmt::format("[({}) ?holds] [(true? ?holds)]", call)));
  }
}

TEST(FixedDecimals, AreReadAsDecimalReadsThem) {
  std::mt19937_64 dice(1);
  for (int i = 0; i < 20'000; ++i) {
    const std::int64_t magnitude = static_cast<std::int64_t>(dice() >> 1) %
                                   kFixedPowers[dice() % 19] / kFixedPowers[i % 4] *
                                   kFixedPowers[i % 4];
    const std::int64_t digits = i % 3 == 0 ? -magnitude : magnitude;
    const int scale = static_cast<int>(dice() % 19);
    const Value value = must(Decimal::parse(fmt::format("{}e-{}", digits, scale))).to_bigdec();
    ASSERT_TRUE(fixed_value(digits, scale).view() == value.view()) << digits << " " << scale;
    ASSERT_EQ(read_fixed(value.view().text(), scale),
              magnitude < kFixedPowers[16] ? digits : kNotFixed);
    ASSERT_EQ(read_fixed(value.view().text(), (scale + 1) % 19), kNotFixed);
  }
  // These end in a byte that is also a short scale.
  for (const char* text : {"0e-258", "1e-258", "123456e-258", "-1e-258"}) {
    EXPECT_EQ(read_fixed(must(Decimal::parse(text)).to_bigdec().view().text(), 2), kNotFixed);
  }
}

}  // namespace
}  // namespace varve::query
