#include <gtest/gtest.h>
#include <varve/varve.h>

#include <cstdio>
#include <thread>

#include "support/temp_folder.h"

namespace varve {
namespace {

constexpr const char* kSchema = R"([
  {:db/ident :lake/name :db/valueType :db.type/string :db/unique :db.unique/identity}
  {:db/ident :lake/depth :db/valueType :db.type/long}])";
constexpr const char* kDepths = "[:find [?d ...] :where [_ :lake/depth ?d] :order-by ?d]";

template <typename V>
V ok(Result<V> result) {
  if (!result) throw std::runtime_error(result.error().message());
  return *std::move(result);
}

template <typename V>
std::string failure(const Result<V>& result) {
  if (result) return "it succeeded";
  return std::string(code_name(result.error().code)) + " at " + result.error().place;
}

Data lake(const std::string& name, int depth) {
  return Data::vector({Data::map({{"db/id", "l"}, {"lake/name", name}, {"lake/depth", depth}})});
}

std::string depths(const Database& db) { return ok(db.query(kDepths)).to_edn(); }

class Library : public testing::Test {
 protected:
  Library() { EXPECT_TRUE(ok(store.create_database("lakes", kSchema))); }

  Committed put(const std::string& name, int depth, const TransactOptions& options = {}) {
    return ok(store.transact("lakes", lake(name, depth), options));
  }
  Database now() { return ok(store.db("lakes")); }

  test::TempFolder folder;
  Store store = ok(Store::open(folder.path()));
};

TEST_F(Library, AValueNeverChangesAndOutlivesItsStore) {
  put("Tarn", 12);
  const Database before = now();
  put("Tarn", 14);
  const Database after = now();
  ASSERT_TRUE(store.close());
  EXPECT_EQ(failure(store.transact("lakes", lake("Tarn", 15))).substr(0, 11), "unavailable");
  store = ok(Store::open(folder.path()));

  EXPECT_EQ(depths(before), "[12]");
  EXPECT_EQ(depths(after), "[14]");
  EXPECT_EQ(depths(now()), "[14]");
  EXPECT_EQ(before.basis(), 1);
  EXPECT_FALSE(ok(store.create_database("lakes")));
}

TEST_F(Library, ALookupServesEveryValueAndView) {
  const Lookup by_name = ok(now().prepare_lookup(":lake/name", "[:lake/name :lake/depth]"));
  const auto tarn = [&](const Database& db) { return ok(db.lookup(by_name, "Tarn")).to_edn(); };
  EXPECT_EQ(tarn(now()), "nil");
  put("Tarn", 12);
  const Database before = now();
  put("Tarn", 14);
  EXPECT_EQ(tarn(now()), R"({:lake/name "Tarn" :lake/depth 14})");
  EXPECT_EQ(tarn(now().as_of(1)), R"({:lake/name "Tarn" :lake/depth 12})");
  EXPECT_EQ(tarn(now().since(1)), "{:lake/depth 14}");

  ok(store.transact_edn("lakes", "[{:db/ident :lake/salt :db/valueType :db.type/boolean}]"));
  EXPECT_EQ(tarn(now()), R"({:lake/name "Tarn" :lake/depth 14})");
  EXPECT_EQ(tarn(before), R"({:lake/name "Tarn" :lake/depth 12})");
  ok(store.transact_edn("lakes", R"([[:db/retractEntity [:lake/name "Tarn"]]])"));
  EXPECT_EQ(tarn(now()), "nil");
}

TEST_F(Library, ALookupRefusesWhatMakesNoSense) {
  put("Tarn", 12);
  const Database db = now();
  EXPECT_EQ(failure(db.prepare_lookup(":lake/depth", "[*]")), "invalid at ");
  EXPECT_EQ(failure(db.prepare_lookup(":lake/nam", "[*]")), "invalid at ");
  EXPECT_EQ(failure(db.prepare_lookup(":lake/name", "[:lake/area]")),
            "invalid at pattern, line 1, column 2");
  const Lookup by_name = ok(db.prepare_lookup("lake/name", "[:lake/depth]"));
  EXPECT_EQ(failure(db.lookup(by_name, 7)), "invalid at ");
  EXPECT_EQ(failure(db.lookup(by_name, Data::vector({"Tarn"}))), "invalid at ");
  EXPECT_EQ(failure(db.history().lookup(by_name, "Tarn")), "invalid at pattern, line 1, column 1");
  ASSERT_TRUE(ok(store.create_database("empty")));
  EXPECT_EQ(failure(ok(store.db("empty")).lookup(by_name, "Tarn")), "invalid at ");
}

TEST_F(Library, Views) {
  const Committed first = put("Tarn", 12);
  put("Mere", 31);
  const Committed last = put("Tarn", 14);
  const Database db = now();
  EXPECT_EQ(depths(db.as_of(0)), "[]");
  EXPECT_EQ(depths(db.as_of(2)), "[12 31]");
  EXPECT_EQ(depths(db.as_of(99)), "[14 31]");
  EXPECT_EQ(depths(db.since(2)), "[14]");
  EXPECT_EQ(depths(db.since(99)), "[]");
  EXPECT_EQ(depths(db.history()), "[12 14 31]");
  EXPECT_EQ(depths(db.as_of(2).since(1)), "[31]");
  EXPECT_EQ(depths(ok(db.as_of(first.instant - std::chrono::milliseconds(1)))), "[]");
  EXPECT_EQ(depths(ok(db.as_of(last.instant))), "[14 31]");
  EXPECT_EQ(depths(ok(db.since(last.instant))), "[]");
}

TEST_F(Library, ResultsHaveTheShapeOfTheFind) {
  put("Tarn", 12);
  const auto find = [&](const std::string& spec, const char* name) {
    const std::string rest = " :in $ ?n :where [?l :lake/name ?n] [?l :lake/depth ?d]]";
    return ok(now().query("[:find " + spec + rest, {name})).to_edn();
  };
  EXPECT_EQ(find("?n ?d", "Tarn"), R"([["Tarn" 12]])");
  EXPECT_EQ(find("[?n ?d]", "Tarn"), R"(["Tarn" 12])");
  EXPECT_EQ(find("?d .", "Tarn"), "12");
  EXPECT_EQ(find("?d :keys depth", "Tarn"), "[{:depth 12}]");
  EXPECT_EQ(find("?d", "none"), "[]");
  EXPECT_EQ(find("?d .", "none"), "nil");
}

TEST_F(Library, AQueryJoinsSeveralValues) {
  put("Tarn", 12);
  put("Tarn", 14);
  const auto change =
      now().query("[:find [?a ?b] :in $ $old :where [$old ?l :lake/depth ?a] [?l :lake/depth ?b]]",
                  {}, {now().as_of(1)});
  EXPECT_EQ(ok(change).to_edn(), "[12 14]");
}

TEST_F(Library, AVisitorMayStopOrThrow) {
  for (int i = 0; i < 5; ++i) put(std::to_string(i), i);
  std::vector<Data> seen;
  EXPECT_TRUE(now().for_each(kDepths, {}, [&](const Data& row) {
    seen.push_back(row);
    return seen.size() < 3;
  }));
  EXPECT_EQ(Data::vector(seen).to_edn(), "[0 1 2]");
  const auto thrower = [](const Data&) -> bool { throw std::range_error("mine"); };
  EXPECT_THROW(std::ignore = now().for_each(kDepths, {}, thrower), std::range_error);
}

TEST_F(Library, Pull) {
  const std::int64_t id = put("Tarn", 12).tempids.at("l");
  EXPECT_EQ(ok(now().pull("[*]", id))["lake/name"].as_string(), "Tarn");
  const Data key = Data::keyword("lake/name");
  EXPECT_EQ(ok(now().pull("[:db/id]", Data::vector({key, "Tarn"})))["db/id"].as_long(), id);
  EXPECT_EQ(now().pull("[*]", Data::vector({key, "none"})).error().code, Code::kNotFound);
}

TEST_F(Library, KeysAndExpectedBases) {
  EXPECT_FALSE(put("Tarn", 12, {.key = "k"}).repeated);
  EXPECT_TRUE(put("Tarn", 12, {.key = "k"}).repeated);
  EXPECT_EQ(store.transact("lakes", lake("Tarn", 13), {.expected_basis = 0}).error().code,
            Code::kStaleBasis);
  EXPECT_EQ(put("Tarn", 13, {.expected_basis = 1}).t, 2);
}

TEST_F(Library, ErrorsHaveACodeAndAPlace) {
  EXPECT_EQ(Store::open(folder.path()).error().code, Code::kBusy);
  EXPECT_FALSE(Store::open(folder.path("missing"), {.create = false}));
  EXPECT_EQ(store.db("ponds").error().code, Code::kNotFound);
  EXPECT_EQ(failure(store.transact_edn("lakes", "[\n{:lake/depth \"deep\"}]")),
            "invalid at transaction, line 2, column 14");
  EXPECT_EQ(failure(now().query("[:find ?x\n:where 1x]")), "invalid at query, line 2, column 8");
  EXPECT_EQ(store.transact("lakes", lake("not UTF-8: \xff", 1)).error().code, Code::kInvalid);
  EXPECT_EQ(now().basis(), 0);
}

TEST_F(Library, LimitsAreOptions) {
  ASSERT_TRUE(store.close());
  EXPECT_EQ(Store::open(folder.path(), {.max_nesting = 1025}).error().code, Code::kInvalid);
  EXPECT_EQ(Store::open(folder.path(), {.max_value_bytes = SIZE_MAX}).error().code, Code::kInvalid);
  store = ok(Store::open(folder.path(), {.max_indexed_value_bytes = 8}));
  EXPECT_EQ(put("12345678", 1).t, 1);
  EXPECT_EQ(store.transact("lakes", lake("123456789", 1)).error().code, Code::kLimit);
}

TEST_F(Library, ThreadsShareAStore) {
  std::vector<std::jthread> writers;
  for (int w = 0; w < 4; ++w) {
    writers.emplace_back([this, w] {
      for (int i = w * 25; i < (w + 1) * 25; ++i) {
        const std::uint64_t t = put(std::to_string(i), i).t;
        EXPECT_GE(now().basis(), t);
      }
    });
  }
  writers.clear();
  EXPECT_EQ(ok(now().query(kDepths)).items().size(), 100);
}

TEST(Example, PrintsThePresentAndThePast) {
  const test::TempFolder folder;
  std::filesystem::create_symlink(VARVE_EXAMPLE, folder.path("lakes"));
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  std::FILE* pipe = popen("./lakes", "r");
  std::filesystem::current_path(before);
  ASSERT_NE(pipe, nullptr);
  std::string output(256, '\0');
  output.resize(std::fread(output.data(), 1, output.size(), pipe));
  EXPECT_EQ(pclose(pipe), 0);
  EXPECT_EQ(output, "now 14.1, before 12.5\n{\"lake/depth\":14.1}\n");
}

}  // namespace
}  // namespace varve
