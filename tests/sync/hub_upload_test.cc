#include <algorithm>

#include "sync/hub_fixture.h"

namespace varve::test {
namespace {

using HubUpload = HubFixture;

TEST_F(HubUpload, AWriteComesBackToItsAuthorAndReachesOthersUnderItsName) {
  ModelDevice& author = synced_device("author");
  ModelDevice& other = synced_device("other");
  author.skew = -123;
  const std::size_t before = author.transactions.size();
  author.write("issue", {{"id", "4"}, {"project", "1"}});
  rig.settle();
  EXPECT_EQ(author.transactions.size(), before + 1);
  for (ModelDevice* device : {&author, &other}) {
    EXPECT_EQ(device->transactions.back().begin.origin(), "author");
    EXPECT_EQ(device->transactions.back().begin.commit_timestamp(), rig.clock.now() - 123);
    expect_true_issues(*device, "1 2 4");
  }
  rig.connect(author);
  EXPECT_EQ(author.asked_from.back(), std::string("\0\0\0\2", 4));

  author.skew = Millis{1} << 60;
  author.write("issue", {{"id", "4"}, {"title", "from no date"}});
  rig.settle();
  EXPECT_EQ(author.unechoed(), 0U);
  EXPECT_EQ(other.transactions.back().begin.commit_timestamp(), rig.clock.now());
}

TEST_F(HubUpload, RowsWrittenOutsideEveryShapeOrUnderAnotherSpellingGo) {
  ModelDevice& device = synced_device();
  device.write("issue", {{"id", "8"}, {"title", "of no project"}});
  device.write("issue", {{"id", "no number"}});
  rig.settle();
  expect_true_issues(device, "1 2");
  EXPECT_TRUE(rig.rows("issue")["issue"].contains("8"));

  must(rig.transact(R"([{:db/ident :tag/id :db/valueType :db.type/uuid
                         :db/cardinality :db.cardinality/one :db/unique :db.unique/identity}])"));
  rig.enable("tag");
  rig.subscribe(device, select_of("tag"));
  device.write("tag", {{"id", "ABCDEF00-0000-4000-8000-000000000000"}});
  rig.settle();
  EXPECT_EQ(device.keys("tag"), "abcdef00-0000-4000-8000-000000000000");
}

TEST_F(HubUpload, ARefusedWriteIsRolledBackWithItsReasonAndShowsNothing) {
  ModelDevice& device = synced_device();
  device.write("issue", {{"id", "1"}, {"points", "99"}});
  device.write("project", {{"id", "2"}, {"owner", "ann"}});
  device.write("issue", {{"id", "2"}, {"title", "still syncing"}});
  rig.settle();
  expect_true_issues(device, "1 2");
  EXPECT_EQ(device.cell("issue", "1", "points"), "1");
  EXPECT_EQ(device.cell("issue", "2", "title"), "still syncing");
  EXPECT_EQ(device.keys("project"), "1");
  ASSERT_EQ(device.data["varve_refusals"].size(), 2U);
  const auto [key, refusal] = *device.data["varve_refusals"].begin();
  EXPECT_EQ(refusal.cells.at("code"), "rule");
  EXPECT_EQ(refusal.cells.at("table_name"), "issue");
  EXPECT_TRUE(refusal.cells.at("refused_at").starts_with("2024-01-01 00:00:00"));
  for (const auto& transaction : device.transactions) {
    for (const auto& op : transaction.ops) EXPECT_FALSE(op.DebugString().contains("Birch"));
  }
  device.erase("varve_refusals", key);
  rig.settle();
  EXPECT_EQ(device.data["varve_refusals"].size(), 1U);
  EXPECT_EQ(device.unechoed(), 0U);
}

TEST_F(HubUpload, AWriteWhoseEchoWasLostAppliesOnce) {
  ModelDevice& device = synced_device();
  for (const char* points : {"5", "99"}) {
    device.write("issue", {{"id", "1"}, {"points", points}});
    device.stalled = true;
    rig.settle();
    device.stalled = false;
    must(rig.transact("[{:issue/id 1 :issue/points 6}]"));
    const T before = rig.db().basis();
    rig.connect(device);
    EXPECT_EQ(rig.db().basis(), before);
    EXPECT_EQ(device.unechoed(), 0U);
    expect_true_issues(device, "1 2");
  }
  EXPECT_EQ(device.data["varve_refusals"].size(), 1U);
}

TEST_F(HubUpload, ADeviceFromABackupWritesAlthoughItsClockWasOnceAhead) {
  ModelDevice& device = synced_device();
  device.skew = Millis{365} * 86'400'000;
  for (const char* title : {"a", "b", "c"}) device.write("issue", {{"id", "1"}, {"title", title}});
  device.stalled = true;
  rig.settle();
  device.stalled = false;
  const T before = rig.db().basis();
  rig.connect(device);
  EXPECT_EQ(rig.db().basis(), before) << "those were repeats";

  rig.pass(1000);
  ModelDevice& restored = rig.online_device("phone");
  restored.write("issue", {{"id", "2"}, {"title", "kept"}});
  rig.settle();
  EXPECT_EQ(rig.rows("issue")["issue"]["2"].cells["title"], "kept");
}

TEST_F(HubUpload, AWriteTooLargeToPassOnIsRefusedWithoutItsRows) {
  ModelDevice& device = synced_device();
  rig.writer_answers = false;
  device.write("issue", {{"id", "1"}, {"title", std::string(50 * kMiB, 'x')}});
  rig.settle();
  EXPECT_LT(rig.changes.at(0).first.ByteSizeLong(), 100U);
  rig.writer_answers = true;
  rig.settle();
  expect_true_issues(device, "1 2");
  EXPECT_EQ(device.data["varve_refusals"].begin()->second.cells.at("code"), "limit");
}

TEST_F(HubUpload, AnOldClientGetsBackWhatWasBelowARowThatItFailedToDelete) {
  ModelDevice& device = synced_device("phone", 10);
  device.disconnect();
  device.erase("project", "1");
  must(rig.transact(R"([{:project/id 1 :project/name "stays"}
                        {:issue/id 4 :issue/project [:project/id 1]}])"));
  rig.connect(device);
  EXPECT_EQ(device.transactions.back().begin.origin(), "phone");
  EXPECT_EQ(std::ranges::count_if(device.transactions.back().ops, &sat::SatTransOp::has_insert), 2);
  expect_true_issues(device, "4");
}

TEST_F(HubUpload, AnOldClientGetsBackARowWithMoreBelowItThanTheLoopLooksAt) {
  add_issues(12'000);
  rig.enable("project", "owner = auth.sub", "false");
  ModelDevice& device = rig.online_device("phone", "ann", 10);
  rig.subscribe(device, select_of("project"));
  device.erase("project", "1");
  rig.settle();
  EXPECT_EQ(device.unechoed(), 0U);
  EXPECT_EQ(device.keys("project"), "1");
}

TEST_F(HubUpload, AFloodOfUploadsNeedsNeitherAcksNorPongs) {
  ModelDevice& device = synced_device();
  device.acks = false;
  rig.writer_answers = false;
  for (int i = 0; i < 40; ++i) {
    device.write("issue", {{"id", "1"}, {"title", std::string(100'000, 'x') + std::to_string(i)}});
  }
  rig.settle();
  EXPECT_EQ(rig.changes.size(), 1U);
  EXPECT_FALSE(device.socket->up.empty()) << "reading has paused";
  rig.writer_answers = true;
  rig.settle();
  EXPECT_EQ(device.unechoed(), 0U);
  expect_true_issues(device, "1 2");
}

TEST_F(HubUpload, StoppingAndStartingPilesUpNothingAtTheWriter) {
  ModelDevice& device = synced_device();
  rig.writer_answers = false;
  device.write("issue", {{"id", "1"}, {"title", "sent again and again"}});
  rig.settle();
  for (int i = 0; i < 5; ++i) {
    device.call("stopReplication", sat::SatInStopReplicationReq());
    rig.settle();
    device.start();
    rig.settle();
  }
  EXPECT_EQ(rig.changes.size(), 2U);
  rig.writer_answers = true;
  rig.settle();
  EXPECT_EQ(device.unechoed(), 0U);
  EXPECT_EQ(rig.rows("issue")["issue"]["1"].cells["title"], "sent again and again");
}

}  // namespace
}  // namespace varve::test
