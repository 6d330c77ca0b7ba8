// Queries over more rows than a batch holds, and the bounds on them.

#include "query/harness.h"

namespace varve::query {
namespace {

using edn::Form;

constexpr std::int64_t kItems = 10'000;

// Item n has the group n % 100, a shuffled rank, and a ref to item n + 1. Even ones have a label.
std::int64_t rank_of(std::int64_t n) { return n * 7919 % kItems; }

const Db& items_db() {
  static const Db db = [] {
    TestDb built(R"([{:db/ident :item/n :db/valueType :db.type/long :db/unique :db.unique/identity}
                     {:db/ident :item/group :db/valueType :db.type/long}
                     {:db/ident :item/rank :db/valueType :db.type/long :db/index true}
                     {:db/ident :item/label :db/valueType :db.type/string}
                     {:db/ident :item/next :db/valueType :db.type/ref}
                     {:db/ident :bag/item :db/valueType :db.type/ref :db/cardinality :db.cardinality/many}])");
    std::string items = "[";
    std::string labels = "[";
    for (std::int64_t n = 0; n < kItems; ++n) {
      items += fmt::format(
          R"({{:db/id "{0}" :item/n {0} :item/group {1} :item/rank {2}}} [:db/add "bag" :bag/item "{0}"])",
          n, n % 100, rank_of(n));
      if (n > 0) items += fmt::format(R"([:db/add "{}" :item/next "{}"])", n - 1, n);
      if (n % 2 == 0) labels += fmt::format(R"({{:item/n {0} :item/label "label {0}"}})", n);
    }
    must(built.transact(items + "]"));
    built.index(300);
    must(built.transact(labels + "]"));
    return built.db();
  }();
  return db;
}

Result<Answer> ask_items(std::string_view text, const Options& options = {}) {
  return answer(items_db(), text, options);
}

std::string printed(std::string_view text, const Options& options = {}) {
  return edn::print(Form::vector(must(ask_items(text, options)).items));
}

Status stream(std::string_view text, const Options& options,
              const std::function<Status(Rows)>& take) {
  return run(must(edn::read(text)), {{&items_db(), 1}}, options,
             {[](const Header&) { return Status(); }, take});
}

constexpr std::string_view kAllPairs = "[:find ?a ?b :where [?a :item/n] [?b :item/n]]";
constexpr std::string_view kLeftRecursive =
    "[[(after ?a ?b) [?a :item/next ?b]] [(after ?a ?b) (after ?a ?m) [?m :item/next ?b]]]";
constexpr std::string_view kRightRecursive =
    "[[(after ?a ?b) [?a :item/next ?b]] [(after ?a ?b) [?a :item/next ?m] (after ?m ?b)]]";

TEST(Large, MergesKeepRowsTogetherWhenEntitiesComeUnsorted) {
  const Answer found =
      must(ask_items("[:find ?rank ?n ?label :where [?e :item/rank ?rank] [(< ?rank 4500)] [?e "
                     ":item/n ?n] [?e :item/label ?label]]"));
  std::vector<Form> expected;
  for (std::int64_t n = 0; n < kItems; n += 2) {
    if (rank_of(n) < 4500)
      expected.push_back(must(edn::read(fmt::format("[{0} {1} \"label {1}\"]", rank_of(n), n))));
  }
  EXPECT_EQ(print_sorted(found.items), print_sorted(expected));
}

TEST(Large, OneEntityMayHaveMoreValuesThanABatch) {
  EXPECT_EQ(printed("[:find (count ?e) (sum ?n) :where [?first :item/n 0] [?bag :bag/item ?first]"
                    " [?bag :bag/item ?e] [?e :item/n ?n]]"),
            "[[10000 49995000]]");
}

TEST(Large, HashJoinsFindEveryPair) {
  EXPECT_EQ(printed("[:find (count ?a) :with ?b :where [?a :item/group ?g] [?b :item/group ?g]]"),
            "[[1000000]]");
}

TEST(Large, DuplicatesGoAcrossBatches) {
  EXPECT_EQ(must(ask_items("[:find ?g :where [_ :item/group ?g]]")).items.size(), 100U);
  EXPECT_EQ(printed("[:find (count ?s) :where [_ :item/n ?n] [(mod ?n 5000) ?m] [(str ?m) ?s]]"),
            "[[5000]]");
}

TEST(Large, GroupsMayOutnumberABatch) {
  const Answer found =
      must(ask_items("[:find ?m (sum ?n) (max ?n) (median ?n) (count-distinct ?n) :where [_ "
                     ":item/n ?n] [(mod ?n 5000) ?m]]"));
  ASSERT_EQ(found.items.size(), 5000U);
  for (const Form& row : found.items) {
    const std::int64_t m = row.items()[0].as_long();
    EXPECT_EQ(edn::print(row), fmt::format("[{0} {1} {2} {0} 2]", m, 2 * m + 5000, m + 5000));
  }
}

TEST(Large, PagesAreSlicesOfTheWholeOrder) {
  const std::string query =
      "[:find ?g ?rank :where [?e :item/group ?g] [?e :item/rank ?rank] :order-by [?g :desc]";
  const std::vector<Form> all = must(ask_items(query + "]")).items;
  ASSERT_EQ(all.size(), kItems);
  EXPECT_TRUE(std::ranges::is_sorted(all, {}, [](const Form& row) {
    return std::pair(-row.items()[0].as_long(), row.items()[1].as_long());
  }));
  for (const auto& [offset, limit] : {std::pair(0, 1), {95, 10}, {4090, 4200}, {9995, 10}}) {
    const std::vector<Form> page(all.begin() + offset,
                                 all.begin() + std::min<std::int64_t>(kItems, offset + limit));
    EXPECT_TRUE(
        must(ask_items(fmt::format("{} :offset {} :limit {}]", query, offset, limit))).items ==
        page);
  }
}

TEST(Large, NegationAndDisjunctionHoldLittleMemory) {
  const Options options{.limits = {.max_query_memory = 16 * kMiB}};
  const std::string pairs = "[:find (count ?a) :with ?b :where [?a :item/n] [?b :item/group 7] ";
  EXPECT_EQ(printed(pairs + "(not [?a :item/next ?b])]", options), "[[999900]]");
  EXPECT_EQ(printed(pairs + "(not-join [?a ?b] [?a :item/group ?g] [?b :item/group ?g])]", options),
            "[[990000]]");
  EXPECT_EQ(printed(pairs + "(or [(< ?a ?b)] [(> ?a ?b)])]", options), "[[999900]]");
}

TEST(Large, RecursionFromOneSourceIsLinearHoweverItIsWritten) {
  const Options options{.limits = {.max_query_memory = 16 * kMiB}, .fuel = 10 * kItems};
  for (const std::string_view rules : {kLeftRecursive, kRightRecursive}) {
    const auto count = [&](std::string_view use) {
      return printed(
          fmt::format("[:find (count ?x) :in $ % :where [?e :item/n 4000] {}] {}", use, rules),
          options);
    };
    EXPECT_EQ(count("(after ?e ?x)"), "[[5999]]");
    EXPECT_EQ(count("(after ?x ?e)"), "[[4000]]");
  }
}

TEST(Large, PullKeepsAThousandValuesUnlessToldOtherwise) {
  const auto pulled = [](std::string_view pattern) {
    const Answer found =
        must(ask_items(fmt::format("[:find (pull ?bag {}) . :where [?bag :bag/item]]", pattern)));
    return found.items.at(0).find("bag/item")->items().size();
  };
  EXPECT_EQ(pulled("[*]"), 1000U);
  EXPECT_EQ(pulled("[:bag/item]"), 1000U);
  EXPECT_EQ(pulled("[{[:bag/item :limit nil] [:item/n]}]"), kItems);
}

TEST(Large, PullsStayBesideTheirRows) {
  const Answer found = must(ask_items("[:find ?n (pull ?e [:item/n]) :where [?e :item/n ?n]]"));
  ASSERT_EQ(found.items.size(), kItems);
  for (const Form& row : found.items) EXPECT_TRUE(row.items()[0] == *row.items()[1].find("item/n"));
}

TEST(Bounds, SelectiveQueriesBurnLittleFuel) {
  const Options options{.fuel = 20};
  EXPECT_EQ(printed("[:find ?g :where [?e :item/group ?g] [?e :item/n 512]]", options), "[[12]]");
  EXPECT_EQ(printed("[:find (count ?e) :in $ ?low :where [?e :item/rank ?r] [(>= ?r ?low)]] 9995",
                    options),
            "[[5]]");
  EXPECT_EQ(printed("[:find ?n :where [?e :item/n ?n] [?e :item/next [:item/n 9]]]", options),
            "[[8]]");
}

TEST(Bounds, FuelRunsOutWhereverDatomsAreRead) {
  for (const char* query : {"[:find ?e :where [?e :item/group -1]]",
                            "[:find (pull ?e [{:item/next 200}]) :where [?e :item/n 0]]",
                            "[:find ?n :where [(range 500) [?n ...]] [(missing? $ ?n :item/n)]]"}) {
    EXPECT_TRUE(fails_with(ask_items(query, {.fuel = 100}), Code::kLimit, "fuel")) << query;
  }
}

TEST(Bounds, WhateverIsKeptCountsAsMemory) {
  const Options options{.limits = {.max_query_memory = 4 * kMiB}};
  const std::string pairs = " :where [?a :item/n] [?b :item/n]";
  for (const std::string& query : {
           "[:find ?a ?b" + pairs + " :order-by ?a]",
           "[:find ?a ?b (count ?a)" + pairs + "]",
           "[:find ?a (distinct ?b)" + pairs + "]",
           "[:find ?s" + pairs + " [(str ?a ?b) ?s]]",
           fmt::format("[:find (count ?a) :with ?b :in $ % :where (after ?a ?b)] {}",
                       kLeftRecursive),
           std::string("[:find ?n :in % :where (up ?n)] [[(up ?n) [(ground 0) ?n]] [(up ?n) (up "
                       "?m) [(inc ?m) ?n]]]"),
           std::string("[:find (rand 9223372036854775807 ?e) :where [?e :item/n]]"),
           std::string(
               "[:find (pull ?e [{:bag/item [{:bag/_item [:bag/item]}]}]) :where [?e :bag/item]]"),
       }) {
    EXPECT_TRUE(fails_with(ask_items(query, options), Code::kLimit, "--max-query-memory")) << query;
  }
}

TEST(Bounds, AMaximumCountsAsOneValueHoweverOftenItChanges) {
  const std::string pad(20'000, 'x');
  const std::string query = fmt::format(
      R"([:find (max ?s) . :where [(range 1000 9000) [?n ...]] [(odd? ?n) ?odd]
          [(if ?odd "{}" "") ?pad] [(str ?n ?pad) ?s]])",
      pad);
  EXPECT_EQ(printed(query, {.limits = {.max_query_memory = 32 * kMiB}}), "[\"8999" + pad + "\"]");
}

TEST(Bounds, ResultsStreamWithoutBeingKept) {
  std::size_t count = 0;
  must(stream(kAllPairs, {.limits = {.max_query_memory = kMiB}}, [&](const Rows& rows) {
    count += rows.size();
    return Status();
  }));
  EXPECT_EQ(count, kItems * kItems);
}

TEST(Bounds, ALimitEndsTheQueryEarlyAndBoundsASort) {
  EXPECT_EQ(
      must(ask_items("[:find ?e :where [?e :item/n] :limit 3]", {.fuel = kItems / 2})).items.size(),
      3U);
  EXPECT_EQ(printed("[:find ?n ?m :where [?a :item/n ?n] [?b :item/group 7] [?b :item/n ?m] "
                    ":order-by ?n :desc :limit 1]",
                    {.limits = {.max_query_memory = kMiB}}),
            "[[9999 7]]");
}

TEST(Bounds, TimeRunsOutEvenIfNoRowsComeOut) {
  EXPECT_TRUE(fails_with(
      ask_items(
          "[:find ?a :where [?a :item/n] [?b :item/n] [?c :item/n] [(+ ?a ?b ?c) ?s] [(neg? ?s)]]",
          {.limits = {.max_query_time = 20}}),
      Code::kTimeout, "--max-query-time"));
}

TEST(Bounds, CancellingStopsAQueryBeforeItsNextBatch) {
  Cancellation cancellation;
  std::size_t batches = 0;
  const auto cancel = [&](const Rows&) {
    ++batches;
    cancellation.cancel();
    return Status();
  };
  EXPECT_TRUE(fails_with(stream(kAllPairs, {.cancellation = &cancellation}, cancel),
                         Code::kCancelled, "cancelled"));
  EXPECT_EQ(batches, 1U);
  EXPECT_TRUE(
      fails_with(pull(items_db(), must(edn::read("[*]")), {}, {.cancellation = &cancellation}),
                 Code::kCancelled, "cancelled"));
}

TEST(Bounds, TheSinksErrorIsTheResultEvenOnTheLastRow) {
  const auto refuse = [](const Rows&) -> Status { return fail(Code::kInvalid, "the client left"); };
  for (const char* query : {"[:find ?m :where [_ :item/n ?n] [(inc ?n) ?m]]",
                            "[:find ?e :where [?e :item/n] :limit 1]"}) {
    EXPECT_TRUE(fails_with(stream(query, {}, refuse), Code::kInvalid, "the client left"));
  }
}

std::string repeat(std::string_view text, std::size_t times) {
  std::string out;
  for (std::size_t i = 0; i < times; ++i) out += fmt::format(fmt::runtime(text), i, i + 1);
  return out;
}

TEST(Bounds, NestingIsRefusedPastTheLimit) {
  const auto nested_not = [](std::size_t depth) {
    return "[:find ?e :where [?e :item/n 1] " + repeat("(not ", depth) + "[?e :item/n]" +
           repeat(")", depth) + "]";
  };
  EXPECT_EQ(must(ask_items(nested_not(250))).items.size(), 1U);
  for (const std::string& query : {
           nested_not(300),
           "[:find (pull ?e " + repeat("[{{:item/next ", 300) + "[*]" + repeat("}}]", 300) +
               ") :where [?e :item/n 1]]",
           std::string("[:find (pull ?e [{:item/next ...}]) :where [?e :item/n 1]]"),
           "[:find ?e :in $ % :where (r0 ?e)] [" + repeat("[(r{0} ?e) (r{1} ?e)]", 300) +
               "[(r300 ?e) [?e :item/n]]]",
       }) {
    EXPECT_TRUE(fails_with(ask_items(query), Code::kLimit, "--max-nesting"));
  }
}

TEST(Bounds, LongQueriesRunUpToALimit) {
  const auto chain = [](std::size_t steps) {
    return fmt::format("[:find ?n :where [?e0 :item/n 0] {} [?e{} :item/n ?n]]",
                       repeat("[?e{0} :item/next ?e{1}]", steps), steps);
  };
  EXPECT_EQ(printed(chain(250)), "[[250]]");
  EXPECT_TRUE(fails_with(ask_items(chain(300)), Code::kLimit, "256 variables"));
  const auto filters = [](std::size_t count) {
    return "[:find ?n :where [_ :item/n ?n] [(< ?n 991)] " + repeat("[(!= ?n {0})]", count) + "]";
  };
  EXPECT_EQ(printed(filters(990)), "[[990]]");
  EXPECT_TRUE(fails_with(ask_items(filters(1000)), Code::kLimit, "1000 clauses"));
}

TEST(Bounds, FunctionsCannotMakeOversizedValues) {
  for (const char* query :
       {"[:find ?s :in % :where (grown ?s)] [[(grown ?s) [(ground \"x\") ?s]] "
        "[(grown ?s) (grown ?t) [(str ?t ?t) ?s]]]",
        R"([:find ?t :where [(range 120) ?r] [(str ?r) ?s] [(split ?s "") ?t]])",
        "[:find ?n :where [(range 9223372036854775807) [?n ...]]]"}) {
    EXPECT_TRUE(fails_with(ask_items(query, {.limits = {.max_value_bytes = kKiB}}), Code::kLimit,
                           "--max-value-bytes"));
  }
}

TEST(Bounds, WhatAChainOfFunctionsHoldsCountsAsMemory) {
  const auto texts = [](std::size_t steps) {
    return fmt::format("[:find ?n :where [(range 20000) ?r] [(str ?r) ?s0] {} [(count ?s{}) ?n]]",
                       repeat("[(str ?s{0}) ?s{1}]", steps), steps);
  };
  const auto ranges = [](std::size_t steps) {
    return fmt::format("[:find ?n{} :where [(ground 0) ?n0] {} :limit 1]", steps,
                       repeat("[(range ?n{0} 10000) [?n{1} ...]]", steps));
  };
  const Options options{.limits = {.max_query_memory = 4 * kMiB}};
  for (const std::string& query : {texts(2), ranges(2)}) must(ask_items(query, options));
  for (const std::string& query : {texts(100), ranges(100)}) {
    EXPECT_TRUE(fails_with(ask_items(query, options), Code::kLimit, "--max-query-memory"));
  }
}

TEST(Bounds, CopiesOfInputsAndPullPatternsCountAsMemory) {
  const std::string text = '"' + std::string(100'000, 'x') + '"';
  const auto queries = [&](std::size_t copies) {
    const auto pull_items = [&](std::string_view option) {
      return fmt::format(
          "[:find (pull ?e [{{[:bag/item :limit {}] [[{} {}]]}}]) :where [?e :bag/item]]", copies,
          option, text);
    };
    return std::array{
        fmt::format("[:find ?e :in $ ?x :where [?e :item/n 1] [(= {})]] {}", repeat("?x ", copies),
                    text),
        fmt::format("[:find {} :in $ p :where [?e :item/n 1]] [[:item/n :default {}]]",
                    repeat("(pull ?e p)", copies), text),
        pull_items(":item/n :as"), pull_items(":item/label :default")};
  };
  const Options options{.limits = {.max_query_memory = 4 * kMiB}};
  for (const std::string& query : queries(2)) must(ask_items(query, options));
  for (const std::string& query : queries(200)) {
    EXPECT_TRUE(fails_with(ask_items(query, options), Code::kLimit, "--max-query-memory"))
        << query.substr(0, 60);
  }
}

TEST(Bounds, ATextTooLongToEndARangeStillFilters) {
  EXPECT_EQ(printed(fmt::format(R"([:find ?s :where [_ :item/label ?s] [(> ?s "label 9996{}")]])",
                                std::string(10'000, 'x'))),
            R"([["label 9998"]])");
}

TEST(Bounds, WideQueriesAreRefusedBeforeTheyAreRead) {
  const std::string many = repeat("?e ", 4097);
  const std::string where = ":where [?e :item/n 1]]";
  for (const std::string& query : {
           fmt::format("[:find {} {}", many, where),
           fmt::format("[:find [{}] {}", many, where),
           fmt::format("[:find ?e :order-by [{}] {}", many, where),
           fmt::format("[:find (pull ?e [{}]) {}", repeat("[:item/n :as :k{0}]", 4097), where),
       }) {
    EXPECT_TRUE(fails_with(ask_items(query), Code::kLimit, "4096 elements"));
  }
  EXPECT_EQ(must(ask_items("[:find " + repeat("?e ", 4096) + where)).items.size(), 1U);
}

TEST(Bounds, AMatchThatCouldOutlastTheTimeLimitIsRefused) {
  for (const char* call : {R"((re-find "1.{900}z" ?s))", R"((split ?s "1.{900}z"))"}) {
    const std::string query =
        fmt::format("[:find ?m :where [(range 200000) ?r] [(str ?r) ?s] [{} ?m]]", call);
    EXPECT_TRUE(fails_with(ask_items(query), Code::kLimit, "too complex"));
  }
}

TEST(Bounds, TheGroupsOfAMatchCountAsTimeAndMemory) {
  const auto match = [](std::size_t groups, std::size_t bytes) {
    const std::string query = fmt::format(R"([:find ?m :where [(re-find "(?:{})*" "{}") ?m]])",
                                          repeat("(a?)", groups), std::string(bytes, 'a'));
    return ask_items(query, {.limits = {.max_query_memory = 16 * kMiB}});
  };
  must(match(20, 100));
  EXPECT_TRUE(fails_with(match(300, 200'000), Code::kLimit, "too complex"));
  EXPECT_TRUE(fails_with(match(3000, 4), Code::kLimit, "--max-query-memory"));
}

TEST(Bounds, FunctionsCannotNestTuplesWithoutEnd) {
  EXPECT_TRUE(fails_with(ask_items("[:find ?t :in % :where (boxed ?t)] [[(boxed ?t) [(ground 0) "
                                   "?t]] [(boxed ?t) (boxed ?u) [(tuple ?u) ?t]]]"),
                         Code::kLimit, "--max-nesting"));
}

}  // namespace
}  // namespace varve::query
