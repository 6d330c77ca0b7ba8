// Recursive rules that are solved a set at a time, against the same rules solved a row at a time.
#include <random>
#include <set>

#include "query/data/vertex_set.h"
#include "query/harness.h"

namespace varve::query {
namespace {

constexpr std::string_view kGraphSchema = R"([
  {:db/ident :g/n :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :g/p :db/valueType :db.type/ref :db/cardinality :db.cardinality/many}
  {:db/ident :g/q :db/valueType :db.type/ref :db/cardinality :db.cardinality/many}
  {:db/ident :g/tag :db/valueType :db.type/string}])";

// Each is the rest of a body of (r ?a ?b), or of its twin (s ?a ?b).
constexpr std::array kBaseBodies = {
    "[?a :g/p ?b]",
    "[?b :g/q ?a]",
    "[?a :g/p ?b] [(< ?a ?b)]",
    "[?a :g/q ?m] [?m :g/p ?b]",
    "[?a :g/tag ?b]",
    "[?a :g/q ?b] (not [?b :g/tag \"t0\"])",
    "(or [?a :g/p ?b] [?a :g/q ?b])",
};
constexpr std::array kRecursiveBodies = {
    "[?a :g/p ?m] (r ?m ?b)",
    "(r ?a ?m) [?m :g/p ?b]",
    "(r ?a ?m) (r ?m ?b)",
    "[?a :g/p ?m] (r ?m ?n) [?b :g/p ?n]",
    "(r ?b ?a)",
    "(r ?a ?b)",
    "[?m :g/q ?a] (r ?b ?m)",
    "[?a :g/q ?m] (s ?m ?b)",
    "(s ?a ?m) (r ?m ?b)",
    "(r ?a ?m) [?m :g/tag \"t1\"] (r ?m ?b)",
    "[?a :g/p ?m] [?m :g/n ?k] [(> ?k 2)] (r ?m ?b) [?b :g/tag]",
    "[?a :g/tag ?t] [?m :g/tag ?t] (r ?m ?b)",
    "(or-join [?a ?b] [?a :g/q ?b] (and [?a :g/p ?m] (r ?m ?b)))",
};
// ?a and ?b stand for the nodes that the inputs number.
constexpr std::array kRuleUses = {
    ":find ?x ?y :in $ % _ _ :where (r ?x ?y)",
    ":find ?x :in $ % _ _ :where (r ?x _)",
    ":find ?y :in $ % _ _ :where (r _ ?y)",
    ":find ?x :in $ % _ _ :where (r ?x ?x)",
    ":find ?y :in $ % ?i _ :where [?x :g/n ?i] (r ?x ?y)",
    ":find ?x :in $ % ?i _ :where [?y :g/n ?i] (r ?x ?y)",
    ":find ?x ?y :in $ % _ [?i ...] :where [?x :g/n ?i] (r ?x ?y)",
    ":find ?x :in $ % _ [?i ...] :where [?x :g/n ?i] (not (r ?x _))",
    ":find ?x ?y :in $ % ?j [?i ...] :where [?x :g/n ?i] [?y :g/n ?j] (not (r ?x ?y))",
    ":find ?z :in $ % ?i _ :where [?x :g/n ?i] (r ?x ?y) (r ?z ?y)",
};

std::string plan_of(const Db& db, std::string_view text) {
  const std::vector<edn::Form> forms = must(edn::read_all(text));
  return must(explain(forms[0], {{&db, 1}, std::span(forms).subspan(1)}, {}));
}

bool uses_sets(const Db& db, std::string_view text) {
  return plan_of(db, text).contains("as a set");
}

// Edges come in the first transaction, and some go or come in the second.
Db random_graph(std::mt19937_64& dice, std::size_t nodes, std::size_t edges) {
  TestDb built(kGraphSchema);
  std::string forms;
  for (std::size_t n = 0; n < nodes; ++n) {
    forms += fmt::format(R"({{:db/id "{0}" :g/n {0} :g/tag "t{1}"}})", n, dice() % (nodes / 2));
  }
  std::set<std::string> later;
  for (std::size_t i = 0; i < edges; ++i) {
    const std::size_t from = dice() % nodes;
    const std::size_t to = dice() % nodes;
    const char name = i % 3 == 0 ? 'q' : 'p';
    const std::string edge = fmt::format("[:g/n {}] :g/{} [:g/n {}]", from, name, to);
    if (dice() % 5 != 0) forms += fmt::format(R"([:db/add "{}" :g/{} "{}"])", from, name, to);
    if (dice() % 4 == 0) later.insert(edge);
  }
  must(built.transact("[" + forms + "]"));
  built.index(16);
  forms.clear();
  for (const std::string& edge : later) {
    forms += fmt::format("[:db/{} {}]", dice() % 2 == 0 ? "add" : "retract", edge);
  }
  must(built.transact("[" + forms + "]"));
  return built.db();
}

TEST(Chains, AgreeWithTheGeneralSolver) {
  int by_sets = 0;
  int answered = 0;
  constexpr int kSeeds = 60;
  for (std::uint64_t seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    std::mt19937_64 dice(seed);
    const std::size_t nodes = 6 + dice() % (seed % 4 == 0 ? 70 : 20);
    const Db whole = random_graph(dice, nodes, nodes * (2 + dice() % 4) / 2);
    const Db db = std::array{whole, whole, whole.as_of(1), whole.history()}[dice() % 4];
    const auto pick = [&](const auto& choices) { return choices[dice() % choices.size()]; };
    std::vector<std::pair<char, const char*>> bodies = {
        {'r', seed % 2 == 0 ? kBaseBodies[0] : pick(kBaseBodies)},
        {'r', kRecursiveBodies[seed % kRecursiveBodies.size()]},
        {'s', pick(kBaseBodies)},
        {'s', kRecursiveBodies[dice() % 4]}};
    if (dice() % 4 == 0) bodies.emplace_back('r', pick(kRecursiveBodies));
    if (dice() % 4 == 0) bodies.emplace_back('r', pick(kBaseBodies));
    for (const char* use : kRuleUses) {
      const std::string inputs = fmt::format("{} [0 1 2 3 4 5 6 7 8 9 10 11]", dice() % nodes);
      // A body that computes a value is no chain.
      const auto query = [&](std::string_view more) {
        std::string rules;
        for (const auto& [name, body] : bodies) {
          rules += fmt::format("[({} ?a ?b) {} {}]", name, body, more);
        }
        return fmt::format("[{}] [{}] {}", use, rules, inputs);
      };
      const std::string general = query("[(identity ?a) ?unused]");
      ASSERT_FALSE(uses_sets(db, general)) << general;
      const Answer found = must(answer(db, query("")));
      EXPECT_EQ(print_sorted(found.items), print_sorted(must(answer(db, general)).items))
          << "seed " << seed << ": " << query("");
      by_sets += uses_sets(db, query("")) ? 1 : 0;
      answered += found.items.empty() ? 0 : 1;
    }
  }
  EXPECT_GT(by_sets, kSeeds * std::ssize(kRuleUses) * 3 / 4);
  EXPECT_GT(answered, kSeeds * std::ssize(kRuleUses) * 3 / 4);
}

// Node n leads to the next, and the last to the first.
Db ring_graph(std::size_t nodes) {
  TestDb built(kGraphSchema);
  std::string forms;
  for (std::size_t n = 0; n < nodes; ++n) {
    forms += fmt::format(R"({{:db/id "{0}" :g/n {0} :g/p "{1}"}})", n, (n + 1) % nodes);
  }
  must(built.transact("[" + forms + "]"));
  return built.db();
}

std::string closure_query(std::string_view where, std::size_t body) {
  return fmt::format(
      "[:find (count ?y) :with ?x :in $ % :where {}] [[(r ?a ?b) {}] [(r ?a ?b) {}]]", where,
      kBaseBodies[0], kRecursiveBodies[body]);
}

TEST(Chains, AClosureReadsEachEdgeOnceHoweverItIsWritten) {
  const Db db = ring_graph(600);
  const Options options{.limits = {.max_query_memory = 6 * kMiB}, .fuel = 601};
  for (const std::size_t body : {0, 1, 2}) {
    const auto count = [&](std::string_view where) {
      return print_sorted(must(answer(db, closure_query(where, body), options)).items);
    };
    EXPECT_EQ(count("(r ?x ?y)"), "[[360000]]");
    EXPECT_EQ(count("[?x :g/n 7] (r ?x ?y)"), "[[600]]");
    EXPECT_EQ(count("[?y :g/n 7] (r ?x ?y)"), "[[600]]");
  }
}

TEST(Chains, StayWithinTheirBudget) {
  const Db db = ring_graph(3000);
  const std::string query = closure_query("(r ?x ?y)", 0);
  ASSERT_TRUE(uses_sets(db, query));
  EXPECT_TRUE(fails_with(answer(db, query, {.fuel = 2999}), Code::kLimit, "fuel"));
  EXPECT_TRUE(fails_with(answer(db, query, {.limits = {.max_query_memory = 4 * kMiB}}),
                         Code::kLimit, "--max-query-memory"));
  EXPECT_TRUE(fails_with(answer(db, query, {.limits = {.max_query_time = 1}}), Code::kTimeout,
                         "--max-query-time"));
}

TEST(Chains, RulesBuiltOnRecursiveRulesDoNotMultiply) {
  constexpr int kLevels = 24;
  std::string rules = "[(r0 ?a ?b) [?a :g/p ?b]]";
  for (int level = 1; level <= kLevels; ++level) {
    rules += fmt::format("[(r{0} ?a ?b) (r{1} ?a ?b)] [(r{0} ?a ?b) (r{0} ?a ?m) (r{1} ?m ?b)]",
                         level, level - 1);
  }
  const std::string query =
      fmt::format("[:find (count ?y) :in $ % :where [?x :g/n 0] (r{} ?x ?y)] [{}]", kLevels, rules);
  const Options options{.limits = {.max_query_memory = 16 * kMiB}};
  EXPECT_EQ(print_sorted(must(answer(ring_graph(5), query, options)).items), "[[5]]");
}

TEST(Chains, ABodyIsEnteredAtItsSelectiveEnd) {
  TestDb built(kGraphSchema);
  std::string forms;
  for (int n = 0; n < 3000; ++n) forms += fmt::format(R"({{:db/id "{0}" :g/n {0} :g/tag "t"}})", n);
  must(built.transact("[" + forms + R"([:db/add "1" :g/q "2"]])"));
  const std::string query = R"([:find (count ?x) :in $ % :where (r ?x ?y)]
      [[(r ?a ?b) [?a :g/tag ?t] [?m :g/tag ?t] [?m :g/q ?b]] [(r ?a ?b) (r ?a ?m) (r ?m ?b)]])";
  const Options options{.limits = {.max_query_memory = 4 * kMiB}, .fuel = 100'000};
  EXPECT_EQ(print_sorted(must(answer(built.db(), query, options)).items), "[[3000]]");
}

TEST(Chains, APredicateFailsOnlyOnRowsThatTheWholeBodyKeeps) {
  TestDb built(kGraphSchema);
  must(built.transact(R"([{:db/id "0" :g/n 0 :g/p ["1" "3"]} {:db/id "1" :g/n 1 :g/q "2"}
                          {:db/id "2" :g/n 2} {:db/id "3" :g/n 3 :g/tag "text"}])"));
  const std::string query = R"([:find ?n :in $ % :where [?x :g/n 0] (r ?x ?y) [?y :g/n ?n]]
      [[(r ?a ?b) [?a :g/p ?m] (or [?m :g/tag ?v] [?m :g/n ?v]) [(pos? ?v)] [?m :g/q ?b]]
       [(r ?a ?b) (r ?a ?m) (r ?m ?b)]])";
  ASSERT_TRUE(uses_sets(built.db(), query));
  EXPECT_EQ(print_sorted(must(answer(built.db(), query)).items), "[[2]]");
  must(built.transact("[[:db/add [:g/n 3] :g/q [:g/n 2]]]"));
  EXPECT_TRUE(fails_with(answer(built.db(), query), Code::kInvalid, "pos?"));
}

TEST(VertexSets, AgreeWithPlainSetsAsTheyTurnDenseAndSparse) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    std::mt19937_64 dice(seed);
    std::array<VertexSet, 3> sets;
    std::array<std::set<Vertex>, 3> plain;
    for (int step = 0; step < 60; ++step) {
      const std::size_t to = dice() % 3;
      const std::size_t from = dice() % 3;
      const std::size_t range = std::size_t{8} << (dice() % (1 + step / 4 + seed % 4));
      if (from == to) {
        std::vector<Vertex> some(dice() % 40);
        for (Vertex& vertex : some) vertex = static_cast<Vertex>(dice() % range);
        sets[to].add(some);
        plain[to].insert(some.begin(), some.end());
      } else if (dice() % 3 == 0) {
        sets[to].absorb(sets[from], 0, sets[from].size());
        plain[to].insert(plain[from].begin(), plain[from].end());
      }
      std::vector<Vertex> members(sets[to].members().begin(), sets[to].members().end());
      std::ranges::sort(members);
      ASSERT_TRUE(std::ranges::equal(members, plain[to])) << "seed " << seed;
      const auto probe = static_cast<Vertex>(dice() % range);
      ASSERT_EQ(sets[to].contains(probe), plain[to].contains(probe)) << "seed " << seed;
      ASSERT_LE(sets[to].bytes(), 256 + 32 * members.size());
    }
  }
}

}  // namespace
}  // namespace varve::query
