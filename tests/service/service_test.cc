// Every operation, with the same expectations on a folder opened here and over gRPC.

#include "service/service.h"

#include <fmt/format.h>

#include "edn/text.h"
#include "net/grpc/client.h"
#include "net/grpc/server.h"
#include "service/local.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace varve::service {
namespace {

using test::fails_with;
using test::must;
using Lines = std::vector<std::string>;

Source text(std::string bytes, std::string origin = {}) {
  return {.bytes = std::move(bytes), .origin = std::move(origin)};
}

constexpr const char* kSchema = R"([
  {:db/ident :lake/name :db/valueType :db.type/string :db/unique :db.unique/identity}
  {:db/ident :lake/depth :db/valueType :db.type/long}
  {:db/ident :lake/fish :db/valueType :db.type/keyword :db/cardinality :db.cardinality/many}])";
constexpr const char* kDepths = "[:find ?n ?d :where [?e :lake/name ?n] [?e :lake/depth ?d]]";

class ServiceTest : public testing::TestWithParam<std::string> {
 protected:
  ServiceTest() {
    if (GetParam() == "Remote") {
      server_ = must(net::serve_grpc(*engine_, "127.0.0.1:0"));
      service_ = net::remote_service({server_->address()}, "a token");
    }
    must(service_->create_database("lakes", text(kSchema)));
  }

  Result<Commit> transact(Source forms) {
    return must(service_->transact({{"lakes", std::move(forms)}})).at(0);
  }

  Commit set_depth(const std::string& lake, int depth, Millis instant) {
    return must(transact(text(fmt::format(
        R"([{{:db/id "it" :lake/name "{}" :lake/depth {}}} {{:db/id "datomic.tx" :db/txInstant {}}}])",
        lake, depth, instant))));
  }

  Result<Lines> rows(const Query& query) {
    Lines lines;
    const auto begin = [&](const query::Header& header) {
      header_ = header;
      return Status();
    };
    const auto row = [&](std::span<const edn::Form> cells) {
      lines.push_back(edn::print(edn::Form::vector({cells.begin(), cells.end()})));
      return Status();
    };
    VARVE_TRY(service_->query(query, {begin, row}, stop_));
    std::ranges::sort(lines);
    return lines;
  }

  Lines depths(View view) { return must(rows({{std::move(view)}, text(kDepths)})); }

  Result<Lines> history(const std::string& entity) {
    Lines lines;
    VARVE_TRY(service_->history("lakes", text(entity), [&](const Revision& r) {
      lines.push_back(fmt::format("{} {} {} {} {}", r.t, edn::print(r.metadata), r.attribute,
                                  edn::print(r.before), edn::print(r.after)));
      return Status();
    }));
    return lines;
  }

  test::TempFolder folder_;
  std::unique_ptr<engine::Engine> engine_ = must(engine::Engine::open(folder_.path()));
  std::unique_ptr<net::GrpcServer> server_;
  std::unique_ptr<Service> service_ = local_service(*engine_);
  Cancellation stop_;
  query::Header header_;
};

INSTANTIATE_TEST_SUITE_P(Both, ServiceTest, testing::Values("Local", "Remote"),
                         [](const auto& param) { return param.param; });

TEST_P(ServiceTest, KeepsACatalog) {
  EXPECT_FALSE(must(service_->create_database("lakes", text("[]"))));
  EXPECT_TRUE(must(service_->create_database("bare", {})));
  EXPECT_EQ(must(service_->list_databases()), (Lines{"bare", "lakes"}));
  EXPECT_EQ(must(service_->status()).databases, 2);
  EXPECT_TRUE(must(service_->delete_database("bare")));
  EXPECT_FALSE(must(service_->delete_database("bare")));
  EXPECT_TRUE(fails_with(service_->database_stats({"bare"}), Code::kNotFound, "bare"));
  EXPECT_TRUE(fails_with(service_->create_database("bad", text("[\n{:db/ident 1}]", "s.edn")),
                         Code::kInvalid, "s.edn, line 2"));
}

TEST_P(ServiceTest, DescribesACommit) {
  const Commit commit = set_depth("Alder", 4, 1000);
  EXPECT_EQ(commit.t, 1);
  EXPECT_EQ(commit.instant, 1000);
  EXPECT_EQ(commit.datoms, 3);
  const std::map tempids(commit.tempids.begin(), commit.tempids.end());
  EXPECT_EQ(tempids.at("it"), entity_id(Partition::kUser, kFirstUserSequence));
  EXPECT_TRUE(must(service_->transact({})).empty());
}

TEST_P(ServiceTest, ChainsMoreWritesThanOneRequestHolds) {
  constexpr std::size_t kRefused = 17'000;
  std::vector<Write> writes(40'000, {"lakes", text("[]"), {}, {}, true});
  writes[kRefused].forms = text("[{:no/such 1}]");
  writes.back().needs_previous = false;
  const auto outcomes = must(service_->transact(writes));
  ASSERT_EQ(outcomes.size(), writes.size());
  EXPECT_EQ(must(outcomes[kRefused - 1]).t, kRefused);
  EXPECT_TRUE(fails_with(outcomes[kRefused], Code::kInvalid, ":no/such"));
  EXPECT_TRUE(fails_with(outcomes[writes.size() - 2], Code::kCancelled, "before"));
  EXPECT_EQ(must(outcomes.back()).t, kRefused + 1);
}

TEST_P(ServiceTest, PassesOnKeysAndExpectedBases) {
  const Write keyed{.database = "lakes", .forms = text("[]"), .key = "once"};
  const auto outcomes = must(service_->transact({keyed, keyed, {"lakes", text("[]"), T{0}}}));
  EXPECT_FALSE(must(outcomes[0]).repeated);
  EXPECT_TRUE(must(outcomes[1]).repeated);
  EXPECT_TRUE(fails_with(outcomes[2], Code::kStaleBasis, ""));
}

TEST_P(ServiceTest, PlacesAnErrorInTheTextThatHasIt) {
  Source forms = text("[{:lake/name \"Alder\"}\n {:lake/depth \"deep\"}]", "lakes.edn");
  forms.start = {40, 7};
  EXPECT_TRUE(fails_with(transact(forms), Code::kInvalid, "lakes.edn, line 41, column"));

  const Source query = text("[:find ?e\n :in $ %\n :where (deep ?e)]", "query");
  const auto with_rules = [&](const char* rules) {
    return rows({{{"lakes"}}, query, {text(rules, "argument 1")}});
  };
  EXPECT_TRUE(fails_with(with_rules("[[(deep ?e)\n [?e :lake/width]]]"), Code::kInvalid,
                         "argument 1, line 2, column"));
  EXPECT_TRUE(fails_with(with_rules("[[(deep"), Code::kInvalid, "argument 1, line 1, column"));
  EXPECT_TRUE(fails_with(with_rules("[]"), Code::kInvalid, "query, line 3, column"));
}

TEST_P(ServiceTest, CombinesViews) {
  set_depth("Alder", 4, 1000);
  set_depth("Birch", 5, 2000);
  set_depth("Alder", 6, 3000);
  EXPECT_EQ(depths({"lakes"}), (Lines{R"(["Alder" 6])", R"(["Birch" 5])"}));
  EXPECT_EQ(depths({"lakes", Moment{1999, true}}), (Lines{R"(["Alder" 4])"}));
  EXPECT_EQ(depths({"lakes", Moment{2}, Moment{1}}), (Lines{R"(["Birch" 5])"}));
  EXPECT_EQ(depths({"lakes", {}, {}, true}).size(), 3);
  EXPECT_EQ(depths({"lakes", Moment{0}}), Lines{});
  EXPECT_TRUE(fails_with(rows({{{"lakes", Moment{-1}}}, text(kDepths)}), Code::kInvalid, "-1"));
  EXPECT_EQ(must(service_->database_stats({"lakes", Moment{1}})).datoms, 3);
}

TEST_P(ServiceTest, GivesHeadersPlansAndPulls) {
  set_depth("Alder", 4, 1000);
  const Query query{{{"lakes"}},
                    text("[:find ?d (count ?e) :keys d n :where [?e :lake/depth ?d]]")};
  EXPECT_EQ(must(rows(query)), Lines{"[4 1]"});
  EXPECT_EQ(header_.columns, (Lines{"?d", "(count ?e)"}));
  EXPECT_EQ(edn::print(edn::Form::vector(header_.keys)), "[:d :n]");
  EXPECT_TRUE(must(service_->explain(query)).contains(":lake/depth"));

  const auto pull = [&](const char* entity) {
    return service_->pull({"lakes"}, text("[:lake/depth]"), text(entity), stop_);
  };
  EXPECT_EQ(edn::print(must(pull(R"([:lake/name "Alder"])"))), "{:lake/depth 4}");
  EXPECT_TRUE(fails_with(pull(R"([:lake/name "Elm"])"), Code::kNotFound, "Elm"));
}

TEST_P(ServiceTest, EveryKindOfValueComesBack) {
  const std::string values = R"([nil ##NaN -0.0 "a\n\"é" :a/b 12N 1.50M #inst -1 #bytes "00ff"
                                 #uuid "01234567-89ab-cdef-0123-456789abcdef" [1 "a"]])";
  const edn::Form forms = must(edn::read(values));
  for (const edn::Form& value : forms.items()) {
    const std::string printed = edn::print(value);
    EXPECT_EQ(must(rows({{}, text("[:find ?v :in ?v]"), {text(printed)}})),
              Lines{"[" + printed + "]"});
  }
}

TEST_P(ServiceTest, AQueryStopsWhenItsCallerDoes) {
  std::string numbers;
  for (int n = 0; n < 2000; ++n) numbers += fmt::format(" {}", n);
  const Source list = text("[" + numbers + "]");
  const Query pairs{{}, text("[:find ?a ?b :in [?a ...] [?b ...]]"), {list, list}};
  const auto begin = [](const query::Header&) { return Status(); };

  const auto refuse = [](auto) -> Status { return fail(Code::kIo, "broken pipe"); };
  EXPECT_TRUE(fails_with(service_->query(pairs, {begin, refuse}, stop_), Code::kIo, "broken pipe"));
  const auto cancel = [&](auto) {
    stop_.cancel();
    return Status();
  };
  EXPECT_TRUE(fails_with(service_->query(pairs, {begin, cancel}, stop_), Code::kCancelled, ""));
}

TEST_P(ServiceTest, ReadsAndFollowsTheLog) {
  set_depth("Alder", 4, 1000);
  set_depth("Alder", 5, 2000);
  Lines seen;
  const auto note = [&](const LogEntry& entry) {
    for (const Change& change : entry.changes) {
      if (change.attribute != "lake/depth") continue;
      seen.push_back(fmt::format("{} {} {}{}", entry.t, entry.instant, change.added ? '+' : '-',
                                 edn::print(change.value)));
    }
    return Status();
  };
  must(service_->log("lakes", 0, false, note, stop_));
  EXPECT_EQ(seen, (Lines{"1 1000 +4", "2 2000 -4", "2 2000 +5"}));

  seen.clear();
  const auto react = [&](const LogEntry& entry) {
    if (entry.t == 2) set_depth("Birch", 9, 3000);
    if (entry.t == 3) stop_.cancel();
    return note(entry);
  };
  must(service_->log("lakes", 2, true, react, stop_));
  EXPECT_EQ(seen, (Lines{"2 2000 -4", "2 2000 +5", "3 3000 +9"}));
}

TEST_P(ServiceTest, TellsTheHistoryOfAnEntityThatIsGone) {
  must(transact(text(R"([{:lake/name "Alder" :lake/depth 4 :lake/fish :pike}])")));
  must(transact(text(R"([{:lake/name "Alder" :lake/depth 3 :lake/fish :perch}
                         [:db/retract [:lake/name "Alder"] :lake/fish :pike]
                         {:db/id "datomic.tx" :db/doc "survey"}])")));
  must(transact(text(R"([[:db/retractEntity [:lake/name "Alder"]]])")));
  EXPECT_EQ(must(history(R"([:lake/name "Alder"])")),
            (Lines{R"(1 {} lake/name nil "Alder")", "1 {} lake/depth nil 4",
                   "1 {} lake/fish nil :pike", R"(2 {:db/doc "survey"} lake/depth 4 3)",
                   R"(2 {:db/doc "survey"} lake/fish :pike nil)",
                   R"(2 {:db/doc "survey"} lake/fish nil :perch)", R"(3 {} lake/name "Alder" nil)",
                   "3 {} lake/depth 3 nil", "3 {} lake/fish :perch nil"}));
  EXPECT_TRUE(fails_with(history(R"([:lake/name "Elm"])"), Code::kNotFound, "Elm"));
}

TEST_P(ServiceTest, ForksIndexesAndCollects) {
  set_depth("Alder", 4, 1000);
  set_depth("Alder", 5, 2000);
  EXPECT_EQ(must(service_->index_now("lakes")), 2);
  EXPECT_EQ(must(service_->database_stats({"lakes"})).index_basis, 2);
  EXPECT_EQ(must(service_->fork_database("lakes", "then", Moment{1500, true})), 1);
  EXPECT_EQ(must(service_->fork_database("lakes", "empty", Moment{0})), 0);
  EXPECT_EQ(must(service_->fork_database("lakes", "then", {})), std::nullopt);
  EXPECT_EQ(depths({"then"}), Lines{R"(["Alder" 4])"});

  for (const char* name : {"lakes", "then", "empty"}) must(service_->delete_database(name));
  EXPECT_GT(must(service_->collect_garbage(0)), 0);
  EXPECT_TRUE(fails_with(service_->collect_garbage(-1), Code::kInvalid, "negative"));
}

}  // namespace
}  // namespace varve::service
