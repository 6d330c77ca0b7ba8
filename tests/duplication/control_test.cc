#include <gtest/gtest.h>

#include "duplication/world.h"

namespace varve::test {
namespace {

using Verdict = v1::DuplicationVerdict;

class DupControl : public testing::Test, public World {
 protected:
  v1::AddDuplicationResponse try_add(const std::string& database, const std::string& remote) {
    v1::AddDuplicationRequest request;
    request.set_database(database);
    request.set_remote(remote);
    return must(a.control->add(request));
  }

  void report(std::int32_t appid, std::int32_t dupid, std::int64_t confirmed) {
    v1::SyncDuplicationsRequest request;
    auto& confirmation = *request.add_confirmations();
    confirmation.set_appid(appid);
    confirmation.set_dupid(dupid);
    confirmation.set_confirmed(confirmed);
    EXPECT_EQ(must(a.control->sync(request)).apps_size(), 1);
  }
};

TEST(DupTransitions, AreThoseOfPegasus) {
  // A row for each state, with the states that it may go to, in the order of their numbers.
  const std::array<std::string_view, 6> table = {"xx.x.x", ".xx..x", "..xx.x",
                                                 "...xxx", "...xxx", ".....x"};
  for (int from = 0; from < 6; ++from) {
    for (int to = 0; to < 6; ++to) {
      EXPECT_EQ(duplication::is_transition(static_cast<v1::DuplicationStatus>(from),
                                           static_cast<v1::DuplicationStatus>(to)),
                table[from][to] == 'x')
          << from << " to " << to;
    }
  }
}

TEST_F(DupControl, AddChecksTheRemoteBeforeTheApp) {
  EXPECT_TRUE(try_add("none", "a").verdict().hint().contains("this cluster"));
  EXPECT_EQ(try_add("none", "z").verdict().err(), Verdict::ERR_INVALID_PARAMETERS);
  EXPECT_EQ(try_add("none", "b").verdict().err(), Verdict::ERR_APP_NOT_EXIST);
}

TEST_F(DupControl, AnAppIsListedWithTheIdThatAddingGives) {
  EXPECT_FALSE(must(duplication::list_apps(*a.engine)).at(0).duplicating);
  const std::int32_t id = try_add(kDb, "b").appid();
  const duplication::App app = must(duplication::list_apps(*a.engine)).at(0);
  EXPECT_EQ(app.name, kDb);
  EXPECT_EQ(app.id, id);
  EXPECT_TRUE(app.duplicating);
  EXPECT_EQ(must(duplication::partition_of_app(*a.engine, kDb)).last_committed, a.basis());
}

TEST_F(DupControl, AddingTwiceChangesNothing) {
  const v1::AddDuplicationResponse first = try_add(kDb, "b");
  EXPECT_EQ(first.dupid(), ManualClock::kStartOf2024 / 1000);
  EXPECT_GT(first.appid(), 0);
  EXPECT_EQ(try_add(kDb, "c").dupid(), first.dupid() + 1);
  Flow& ab = flow(a, b);
  EXPECT_EQ(entry(ab).confirmed(), -1);
  must(settle(ab));
  modify(ab, v1::DS_PAUSE, v1::FAIL_FAST);
  a.clock.advance(5000);
  EXPECT_EQ(try_add(kDb, "b").dupid(), first.dupid());
  EXPECT_EQ(entry(ab).status(), v1::DS_PAUSE);
  EXPECT_EQ(entry(ab).fail_mode(), v1::FAIL_FAST);
}

TEST_F(DupControl, OnlyTheShipperEndsTheCopyAndItKeepsTheFailMode) {
  Flow& ab = add(a, b);
  modify(ab, {}, v1::FAIL_SKIP);
  for (const auto status : {v1::DS_PREPARE, v1::DS_APP}) {
    while (entry(ab).status() != status) ASSERT_TRUE(ab.answer() || ab.deliver() || ab.send());
    for (const auto to : {v1::DS_INIT, v1::DS_LOG, v1::DS_PAUSE}) {
      EXPECT_EQ(modify(ab, to, v1::FAIL_FAST).err(), Verdict::ERR_INVALID_PARAMETERS);
    }
  }
  must(settle(ab));
  EXPECT_EQ(entry(ab).status(), v1::DS_LOG);
  EXPECT_EQ(entry(ab).fail_mode(), v1::FAIL_SKIP);
  EXPECT_EQ(modify(ab, static_cast<v1::DuplicationStatus>(7)).err(),
            Verdict::ERR_INVALID_PARAMETERS);
}

TEST_F(DupControl, RemovalErasesItAndAnotherStartsAfresh) {
  Flow& ab = add(a, b);
  must(settle(ab));
  const std::int32_t dupid = entry(ab).dupid();
  EXPECT_EQ(modify(ab, v1::DS_REMOVED).err(), Verdict::ERR_OK);
  EXPECT_EQ(modify(ab, v1::DS_REMOVED).err(), Verdict::ERR_OBJECT_NOT_FOUND);
  a.write(3);
  add(a, b);
  EXPECT_NE(entry(ab).dupid(), dupid);
  EXPECT_EQ(entry(ab).confirmed(), -1);
  ab.files_sent = 0;
  must(settle(ab));
  EXPECT_EQ(ab.files_sent, 0);
  EXPECT_EQ(must(b.log()), must(a.log()));
}

TEST_F(DupControl, AConfirmedDecreeOnlyRisesAndIsOnlyAReport) {
  const v1::AddDuplicationResponse added = try_add(kDb, "b");
  Flow& ab = flow(a, b);
  must(settle(ab));
  a.write(5);
  must(settle(ab));
  EXPECT_EQ(entry(ab).confirmed(), 5);
  a.write(5);
  restart(a, SimulatedDisk::Fault::kPowerLoss);
  EXPECT_EQ(entry(ab).confirmed(), 5);

  report(added.appid(), added.dupid(), 9);
  report(added.appid(), added.dupid(), 2);
  report(added.appid(), added.dupid() + 1, 99);
  EXPECT_EQ(entry(ab).confirmed(), 9);
  EXPECT_EQ(entry(ab).lag(), 5U);
  must(settle(ab));
  EXPECT_EQ(must(b.log()), must(a.log()));
}

}  // namespace
}  // namespace varve::test
