#include <numeric>
#include <random>

#include "transfer/import/rig.h"

namespace varve::transfer::importer {
namespace {

constexpr const char* kStaffSchema = R"([
  {:db/ident :team/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :team/lead :db/valueType :db.type/ref :varve/refersTo :staff/id}
  {:db/ident :staff/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :staff/mail :db/valueType :db.type/string :db/unique :db.unique/value}
  {:db/ident :staff/team :db/valueType :db.type/ref :varve/refersTo :team/id :varve/required true}
  {:db/ident :staff/boss :db/valueType :db.type/ref :varve/refersTo :staff/id}
  {:db/ident :badge/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :badge/of :db/valueType :db.type/ref :varve/refersTo :staff/id :varve/onDelete :cascade}
  {:db/ident :badge/by :db/valueType :db.type/ref :varve/refersTo :staff/id :varve/onDelete :nullify}
  {:db/ident :door/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :door/badges :db/valueType :db.type/ref :varve/refersTo :badge/id
   :db/cardinality :db.cardinality/many}])";

class ImportChecks : public ImportRig {
 protected:
  // With a row to a batch, what is not checked first would leave rows behind.
  ImportChecks() { batch_cells(1); }

  void hire() {
    create(kStaffSchema);
    must(load({{"team", "id\n1\n"}, {"staff", "id,mail,team\n1,a,1\n2,b,1\n3,c,1\n"}}));
  }
};

TEST_F(ImportChecks, NamesBadKeysAndCreatesNoDatabase) {
  const ImportOptions id = {.keys = {"id"}};
  EXPECT_TRUE(
      refuses({{"t", "n,id\n1,7\n1,8\n1,9\n1,8\n1,7\n"}}, id, Code::kConflict,
              {"line 5, column 2 (id): duplicate key: id 8 is also at", "line 3, column 2"}));
  EXPECT_TRUE(refuses({{"t", "n,id\n1,7\n1,\n"}}, id, Code::kInvalid,
                      {"line 3, column 2 (id): the key has no value"}));
  EXPECT_TRUE(refuses({{"t", "a,b\nx,1\nx,2\nx,1\n"}}, {.keys = {"a,b"}}, Code::kConflict,
                      {"line 4", R"((a, b) ("x", 1))", "line 2"}));
  EXPECT_EQ(basis(), std::nullopt);
}

TEST_F(ImportChecks, NamesOversizedValues) {
  const std::string text(3000, 'x');
  EXPECT_TRUE(refuses({{"t", "id\na\n" + text + text + "\n"}}, {.keys = {"id"}}, Code::kLimit,
                      {"line 3", "6000 bytes", "--max-indexed-value-bytes"}));
  EXPECT_TRUE(refuses({{"t", "a,b\nx,y\n" + text + ",y" + text + "\n"}}, {.keys = {"a,b"}},
                      Code::kLimit, {"line 3, column 2", "--max-indexed-value-bytes"}));
  const Texts wide = {{"t", "id,a,b\n1,x,y\n2," + text + "," + text + "\n"}};
  EXPECT_TRUE(refuses(wide, {.limits = {.max_value_bytes = 2999}}, Code::kLimit,
                      {"line 3, column 2", "--max-value-bytes"}));
  EXPECT_TRUE(refuses(wide, {.limits = {.max_transaction_bytes = 5000}}, Code::kLimit,
                      {"line 3", "--max-transaction-bytes"}));
}

TEST_F(ImportChecks, HoldsAFileToTheStoredConstraints) {
  hire();
  const auto staff = [&](const std::string& text, Code code, const Lines& parts) {
    return refuses({{"staff", text}}, {}, code, parts);
  };
  EXPECT_TRUE(staff("id,team\n4,1\n5,\n", Code::kInvalid, {"line 3, column 2", "required"}));
  EXPECT_TRUE(staff("id,mail\n1,z\n4,y\n", Code::kInvalid, {"line 3", "required column team"}));
  EXPECT_TRUE(staff("id,mail\n1,z\n2,z\n", Code::kConflict, {"line 3", "unique", "line 2"}));
  EXPECT_TRUE(staff("id,mail\n1,z\n2,c\n", Code::kConflict, {"line 3", "stored row with id 3"}));
  EXPECT_TRUE(
      staff("id,team\n4,1\n5,2\n", Code::kConflict, {"line 3", "no row of team with id 2"}));
  EXPECT_TRUE(staff("id,team\n4,1\n5.5,1\n", Code::kInvalid, {"line 3, column 1"}));
  EXPECT_TRUE(refuses({{"badge", "id\n1\n"}, {"door", "id,badges\n1,[1]\n2,\"[1,2]\"\n"}}, {},
                      Code::kConflict, {"line 3, column 2", "no row of badge"}));
}

TEST_F(ImportChecks, LetsUniqueValuesChangeHands) {
  hire();
  EXPECT_TRUE(
      refuses({{"staff", "id,mail\n1,c\n3,a\n"}}, {}, Code::kLimit, {"2 rows trade values"}));
  batch_cells(8);
  must(load({{"staff", "id,mail,team,boss\n1,c,1,\n2,b,1,1\n3,a,1,\n"}}));
  EXPECT_EQ(rows("staff"), (Lines{R"(1 "c" 1 nil)", R"(2 "b" 1 1)", R"(3 "a" 1 nil)"}));
  // The rows that had them go: one that another refers to, and one that none does.
  must(load({{"staff", "id,mail,team,boss\n2,b,1,4\n4,c,1,\n5,a,1,\n"}}, {.replace = true}));
  EXPECT_EQ(rows("staff"), (Lines{R"(2 "b" 1 4)", R"(4 "c" 1 nil)", R"(5 "a" 1 nil)"}));
}

TEST_F(ImportChecks, FollowsDeletionsAsTheDatabaseWould) {
  hire();
  must(load({{"badge", "id,of,by\n1,1,3\n2,2,1\n3,3,1\n"}, {"door", "id,badges\n9,[2]\n"}}));
  const ImportOptions replace = {.replace = true};
  EXPECT_TRUE(refuses({{"team", "id\n2\n"}}, replace, Code::kConflict,
                      {"the row of team with id 1 cannot be deleted", "staff with id 1"}));
  EXPECT_TRUE(refuses({{"staff", "id\n1\n"}}, replace, Code::kConflict,
                      {"the row of badge with id 2 cannot be deleted", "door with id 9"}));
  EXPECT_TRUE(refuses({{"staff", "id,boss\n1,\n2,3\n"}}, replace, Code::kConflict,
                      {"line 3", "--replace deletes the row of staff with id 3"}));
  const ImportReport report = must(load({{"staff", "id\n1\n2\n"}}, replace));
  EXPECT_EQ(rows("badge"), (Lines{"1 1 nil", "2 2 1"}));
  EXPECT_EQ(std::ranges::count(report.tables, 1, &TableReport::deleted), 2);
  EXPECT_TRUE(notes(report).contains("badge.by")) << notes(report);
}

TEST_F(ImportChecks, WritesARequiredSelfReferenceAtOnceOrNotAtAll) {
  create(R"([{:db/ident :ring/id :db/valueType :db.type/long :db/unique :db.unique/identity}
             {:db/ident :ring/next :db/valueType :db.type/ref :varve/refersTo :ring/id
              :varve/required true}])");
  must(load({{"ring", "id,next\n1,1\n2,1\n"}}));
  const Texts ring = {{"ring", "id,next\n3,4\n4,3\n"}};
  EXPECT_TRUE(refuses(ring, {}, Code::kConflict, {"line 2", "written later"}));
  batch_cells(4);
  must(load(ring, {.replace = true}));
  EXPECT_EQ(rows("ring"), (Lines{"3 4", "4 3"}));
}

TEST_F(ImportChecks, SplitsABatchThatRetractsMoreThanItGuessed) {
  engine::Options small;
  small.limits.max_transaction_bytes = 5000;
  const auto engine = must(engine::Engine::open(folder_.path("small"), small));
  service_ = service::local_service(*engine);
  batch_cells(100);
  const std::string text(2000, 'x');
  must(load({{"t", fmt::format("id,a\n1,{0}\n2,{0}\n3,{0}\n", text)}}));
  EXPECT_EQ(must(load({{"t", "id,a\n1,x\n2,x\n3,x\n"}})).transactions, 2);
  EXPECT_EQ(rows("t"), (Lines{R"(1 "x")", R"(2 "x")", R"(3 "x")"}));
  service_.reset();
}

// Teams and staff that refer to each other in any way, with the rows that they should become.
struct Company {
  explicit Company(std::mt19937& random) {
    const auto some_of = [&](int all, int count) {
      std::vector<int> ids(all);
      std::iota(ids.begin(), ids.end(), 1);
      std::ranges::shuffle(ids, random);
      ids.resize(count);
      return ids;
    };
    const std::vector<int> teams = some_of(4, 2);
    const std::vector<int> staff = some_of(9, 6);
    const std::vector<int> mails = some_of(9, 6);
    for (const int id : teams) {
      const int lead = staff[random() % 6];
      texts[0].second += fmt::format("{},{}\n", id, lead);
      team_rows.push_back(fmt::format("{} {}", id, lead));
    }
    for (std::size_t i = 0; i < staff.size(); ++i) {
      const int team = teams[random() % 2];
      const int boss = staff[random() % 6];
      texts[1].second += fmt::format("{},m{},{},{}\n", staff[i], mails[i], team, boss);
      staff_rows.push_back(fmt::format(R"({} "m{}" {} {})", staff[i], mails[i], team, boss));
    }
    std::ranges::sort(team_rows);
    std::ranges::sort(staff_rows);
  }

  Texts texts = {{"team", "id,lead\n"}, {"staff", "id,mail,team,boss\n"}};
  Lines team_rows;
  Lines staff_rows;
};

TEST_F(ImportChecks, CompletesAnyEditWhereverItWasInterrupted) {
  create(kStaffSchema);
  batch_cells(24);
  std::mt19937 random(11);
  int interrupted = 0;
  for (int round = 0; round < 150; ++round) {
    const Company company(random);
    SCOPED_TRACE(company.texts[0].second + company.texts[1].second);
    const auto first = run(files(company.texts), {.replace = true}, random() % 10);
    if (!first) {
      ASSERT_TRUE(fails_with(first, Code::kUnavailable, "broken"));
      must(load(company.texts, {.replace = true}));
      ++interrupted;
    }
    ASSERT_EQ(rows("team"), company.team_rows);
    ASSERT_EQ(rows("staff"), company.staff_rows);
    ASSERT_EQ(must(load(company.texts, {.replace = true})).transactions, 0);
  }
  EXPECT_GT(interrupted, 50);
}

}  // namespace
}  // namespace varve::transfer::importer
