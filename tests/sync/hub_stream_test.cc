#include <algorithm>

#include "sync/hub_fixture.h"

namespace varve::test {
namespace {

using HubStream = HubFixture;

TEST_F(HubStream, ASnapshotWaitsForThePongWhileCommitsFlow) {
  ModelDevice& device = rig.online_device("phone");
  rig.subscribe(device, select_of("issue", "this.id = 1"));
  device.pongs = false;
  rig.subscribe(device, projects_with_issues());
  EXPECT_FALSE(last_answer<sat::SatSubsResp>(device).has_err());
  retitle(1, "meanwhile");
  expect_true_issues(device, "1");
  rig.pass(5000);
  expect_true_issues(device, "1 2");
  EXPECT_EQ(device.snapshot_rows, 3U) << "rows that it held are not sent again";
  EXPECT_EQ(device.cell("project", "1", "secret"), "");
}

TEST_F(HubStream, AnEmptySnapshotCompletesEveryRequest) {
  ModelDevice& device = rig.online_device("phone");
  device.frames.clear();
  rig.subscribe(device, select_of("issue", "this.id = 99"));
  std::string types;
  for (const std::string& frame : device.frames) types += frame[0];
  EXPECT_EQ(types, "\x0f\x11\x12\x10");
}

TEST_F(HubStream, EachWrongSubscriptionHasItsCodeAndLeavesTheSocketOpen) {
  ModelDevice& device = synced_device();
  const auto refusal_of = [&](const std::string& id,
                              const std::vector<ModelDevice::Select>& selects, int requests = 1) {
    sat::SatSubsReq request;
    request.set_subscription_id(id);
    for (int i = 0; i < requests; ++i) {
      sat::SatShapeReq& shape = *request.add_shape_requests();
      shape.set_request_id("r");
      shape.mutable_shape_definition()->mutable_selects()->Assign(selects.begin(), selects.end());
    }
    device.call("subscribe", request);
    rig.settle();
    const auto answer = last_answer<sat::SatSubsResp>(device);
    EXPECT_TRUE(answer.has_err() && answer.subscription_id() == id);
    const auto& details = answer.err().shape_request_error();
    return details.empty() ? answer.err().Code_Name(answer.err().code())
                           : details[0].Code_Name(details[0].code());
  };
  ModelDevice::Select wrong_edge = projects_with_issues();
  wrong_edge.mutable_include(0)->set_foreign_key(0, "title");
  EXPECT_EQ(refusal_of("phone-1", {select_of("issue")}), "SUBSCRIPTION_ID_ALREADY_EXISTS");
  EXPECT_EQ(refusal_of("", {select_of("issue")}), "CODE_UNSPECIFIED");
  EXPECT_EQ(refusal_of("s", {select_of("issue")}, 0), "CODE_UNSPECIFIED");
  EXPECT_EQ(refusal_of("s", {select_of("issue")}, 2), "CODE_UNSPECIFIED");
  EXPECT_EQ(refusal_of("s", std::vector(1023, select_of("issue"))), "CODE_UNSPECIFIED");
  EXPECT_EQ(refusal_of("s", {}), "EMPTY_SHAPE_DEFINITION");
  EXPECT_EQ(refusal_of("s", {select_of("member")}), "TABLE_NOT_FOUND");
  EXPECT_EQ(refusal_of("s", {select_of("issue"), select_of("issue")}),
            "DUPLICATE_TABLE_IN_SHAPE_DEFINITION");
  EXPECT_EQ(refusal_of("s", {select_of("project", "this.secret = 'hush'")}),
            "INVALID_WHERE_CLAUSE");
  EXPECT_EQ(refusal_of("s", {wrong_edge}), "INVALID_INCLUDE_TREE");
  EXPECT_TRUE(device.replicating());
}

TEST_F(HubStream, TooManyRowsAreRefusedInTheAnswerIfThereIsTime) {
  add_issues(5000);
  ModelDevice& device = rig.online_device("phone");
  rig.subscribe(device, select_of("project"));
  rig.subscribe(device, select_of("issue"));
  EXPECT_TRUE(last_answer<sat::SatSubsResp>(device).err().message().contains("5000 rows"));
  EXPECT_EQ(device.keys("project"), "1");

  device.subscribe(select_of("issue"));
  ASSERT_TRUE(device.step_up() && rig.hub->work_once());
  rig.pass(2000);
  EXPECT_FALSE(last_answer<sat::SatSubsResp>(device).has_err());
  sat::SatSubsDataError error;
  ASSERT_TRUE(error.ParseFromString(device.frames.back().substr(1)));
  EXPECT_EQ(error.shape_request_error(0).code(),
            sat::SatSubsDataError::ShapeReqError::SHAPE_SIZE_LIMIT_EXCEEDED);
}

TEST_F(HubStream, ASubscriptionThatTheClientHasGivenUpOnIsNotDelivered) {
  ModelDevice& device = rig.online_device("phone");
  rig.writer_answers = false;
  rig.subscribe(device, select_of("issue"));
  rig.writer_answers = true;
  rig.pass(3000);
  EXPECT_EQ(device.socket->close_code, 1013);
  EXPECT_EQ(device.snapshot_rows, 0U);
}

TEST_F(HubStream, RowsEnterChangeLeaveAndAreDeleted) {
  ModelDevice& device = synced_device();
  const auto last_op = [&](const std::string& forms) {
    must(rig.transact(forms));
    rig.settle();
    EXPECT_EQ(device.transactions.back().ops.size(), 1U);
    return device.transactions.back().ops.at(0);
  };
  EXPECT_TRUE(last_op("[{:issue/id 3 :issue/project [:project/id 1]}]").has_insert());
  const auto update = last_op(R"([{:issue/id 3 :issue/title "new"}])").update();
  EXPECT_EQ(update.old_row_data().values(2), "three");
  EXPECT_EQ(update.row_data().values(2), "new");
  EXPECT_TRUE(last_op("[{:issue/id 3 :issue/project [:project/id 2]}]").has_gone());
  const auto removal = last_op("[[:db/retractEntity [:issue/id 2]]]").delete_();
  EXPECT_EQ(removal.old_row_data().values(2), "two");
  EXPECT_EQ(removal.old_row_data().nulls_bitmask(), "\x10");

  const std::size_t before = device.transactions.size();
  must(rig.transact(R"([{:project/id 1 :project/secret "changed"}])"));
  retitle(3, "not hers");
  EXPECT_EQ(device.transactions.size(), before);
}

TEST_F(HubStream, AFullWindowPausesAndTheAckBringsTheNetDifference) {
  ModelDevice& prompt = synced_device("prompt");
  ModelDevice& device = synced_device();
  device.acks = false;
  for (int i = 0; i < 30; ++i) retitle(1, std::to_string(i));
  EXPECT_EQ(device.transactions.size(), 10U);
  EXPECT_EQ(prompt.transactions.size(), 32U);
  device.acknowledge();
  rig.settle();
  EXPECT_EQ(device.transactions.size(), 11U);
  expect_true_issues(device, "1 2");
}

TEST_F(HubStream, ADeviceThatDoesNotReadIsSentLittle) {
  add_issues(4000, 2000);
  ModelDevice& device = rig.online_device("phone");
  device.subscribe(projects_with_issues());
  while (device.frames.back().at(0) != '\x0f') step_with(device);
  device.stalled = true;
  rig.settle();
  EXPECT_LT(device.socket->backlog(), 5 * kMiB);
  device.stalled = false;
  retitle(1, "during the snapshot");
  EXPECT_EQ(device.data["issue"].size(), 4002U);
  EXPECT_EQ(device.cell("issue", "1", "title"), "during the snapshot");

  device.stalled = true;
  for (const char letter : std::string("abcdefgh")) retitle(1, std::string(400'000, letter));
  EXPECT_LT(device.socket->backlog(), 2 * kMiB);
  device.stalled = false;
  rig.settle();
  EXPECT_EQ(device.cell("issue", "1", "title").at(0), 'h');
}

TEST_F(HubStream, CallsThatAwaitTheirRowsTakeLittleMemory) {
  ModelDevice& device = synced_device();
  device.pongs = false;
  sat::SatUnsubsReq request;
  request.add_subscription_ids(std::string(900'000, 'x'));
  const auto refusal = [&] {
    device.call("unsubscribe", request);
    rig.settle();
    return last_refusal(device);
  };
  for (int i = 0; i < 5; ++i) EXPECT_EQ(refusal(), "none");
  EXPECT_EQ(refusal(), "INVALID_REQUEST");
  rig.pass(5000);
  EXPECT_EQ(refusal(), "none");
}

TEST_F(HubStream, ExpiryLetsASnapshotEndButNothingFollow) {
  add_issues(4000, 500);
  ModelDevice& device = rig.online_device("phone");
  rig.pass(HubRig::kTokenLifetime - 1000);
  device.subscribe(projects_with_issues());
  while (device.frames.back().at(0) != '\x0f') step_with(device);
  device.stalled = true;
  rig.pass(5000);
  retitle(1, "after the expiry");
  device.stalled = false;
  rig.settle();
  EXPECT_EQ(device.socket->close_code, 4000);
  EXPECT_EQ(device.data["issue"].size(), 4002U);
  EXPECT_EQ(device.cell("issue", "1", "title"), "one");
}

TEST_F(HubStream, AWriteBetweenAnExpiryAndItsRenewalIsKept) {
  add_issues(4000, 500);
  ModelDevice& device = rig.online_device("phone");
  rig.pass(HubRig::kTokenLifetime - 1000);
  device.subscribe(projects_with_issues());
  while (device.frames.back().at(0) != '\x0f') step_with(device);
  device.stalled = true;
  rig.writer_answers = false;
  device.authenticate(rig.token("ann"));
  rig.settle();
  rig.pass(5000);
  device.write("issue", {{"id", "7"}, {"title", "in between"}});
  rig.settle();
  EXPECT_EQ(rig.changes.size(), 1U) << "only the renewal";

  rig.writer_answers = true;
  rig.settle();
  device.stalled = false;
  rig.settle();
  EXPECT_EQ(rig.rows("issue")["issue"]["7"].cells["title"], "in between");
  EXPECT_EQ(device.unechoed(), 0U);
}

class HubParts : public HubFixture {
 protected:
  HubParts() : HubFixture({.max_transaction_rows = 2}) {}

  // Until it has applied that many more transactions.
  void cut_off_after(ModelDevice& device, std::size_t transactions) {
    const std::size_t last = device.transactions.size() + transactions;
    while (device.transactions.size() < last) step_with(device);
    device.disconnect();
  }
};

TEST_F(HubParts, RowsFromADifferenceThatWasCutOffDoNotLinger) {
  ModelDevice& device = synced_device("phone", 10);
  add_issues(5);
  cut_off_after(device, 1);
  EXPECT_EQ(device.keys("issue"), "1 100 101 2");
  must(rig.transact("[[:db/retractEntity [:issue/id 100]]]"));
  rig.connect(device);
  expect_true_issues(device, "1 101 102 103 104 2");
}

TEST_F(HubParts, NoPartLeavesARowOfATreeDangling) {
  must(rig.transact(R"([{:db/ident :issue/above :db/valueType :db.type/ref
                         :db/cardinality :db.cardinality/one :varve/refersTo :issue/id}])"));
  add_issues(6);
  const std::array chain = {103, 100, 105, 101, 104, 102};
  for (std::size_t i = 1; i < chain.size(); ++i) {
    must(rig.transact(
        fmt::format("[{{:issue/id {} :issue/above [:issue/id {}]}}]", chain[i], chain[i - 1])));
  }
  ModelDevice& device = synced_device("phone", 10);
  for (const char* owner : {"bob", "ann"}) {
    must(rig.transact(fmt::format(R"([{{:project/id 1 :project/owner "{}"}}])", owner)));
    rig.settle();
  }
  expect_true_issues(device, "1 100 101 102 103 104 105 2");
  EXPECT_LE(device.cascaded, 3U) << "only within a part, which holds two rows";
}

TEST_F(HubParts, ALargeRefusedWriteIsUndoneWhereverItsEchoIsCutOff) {
  add_issues(3);
  ModelDevice& device = synced_device();
  rig.enable("project", "owner = auth.sub", "false");
  rig.settle();
  for (std::size_t transactions = 1; transactions <= 5; ++transactions) {
    device.erase("project", "1");
    cut_off_after(device, transactions);
    rig.connect(device);
    expect_true_issues(device, "1 100 101 102 2");
    EXPECT_EQ(device.keys("project"), "1");
    EXPECT_EQ(device.data["varve_refusals"].size(), transactions);
  }
}

TEST_F(HubStream, ACommitTooLargeForAClientArrivesInParts) {
  ModelDevice& device = synced_device();
  device.transactions.clear();
  add_issues(12'000);
  rig.settle();
  EXPECT_EQ(device.transactions.at(0).ops.size(), 10'000U);
  EXPECT_EQ(device.data["issue"].size(), 12'002U);
  retitle(1, "live again");
  EXPECT_EQ(device.cell("issue", "1", "title"), "live again");
}

TEST_F(HubStream, ResumingBringsMigrationsThenOneDifferenceAcrossARestart) {
  ModelDevice& device = synced_device();
  rig.restart();
  must(rig.transact(R"([{:db/ident :issue/label :db/valueType :db.type/string
                         :db/cardinality :db.cardinality/one}])"));
  must(rig.transact(R"([{:issue/id 1 :issue/label "bug"} [:db/retractEntity [:issue/id 2]]])"));
  for (int i = 0; i < 5; ++i) retitle(1, std::to_string(i));
  device.transactions.clear();
  rig.connect(device);
  ASSERT_EQ(device.transactions.size(), 2U);
  EXPECT_TRUE(device.transactions[0].begin.is_migration());
  EXPECT_EQ(device.transactions[1].ops.size(), 2U);
  expect_true_issues(device, "1");

  rig.connect(device);
  EXPECT_EQ(device.transactions.size(), 2U);
}

TEST_F(HubStream, WhatIsNoLongerListedOrReadableLeavesWithoutBeingShown) {
  ModelDevice& device = synced_device();
  device.disconnect();
  rig.enable("project", "owner = auth.sub", "true", {"id", "owner"});
  rig.connect(device);
  EXPECT_FALSE(device.transactions.back().ops.at(0).DebugString().contains("Alder"));
  EXPECT_EQ(device.cell("project", "1", "name"), "");

  device.disconnect();
  must(rig.transact(R"([{:project/id 1 :project/owner "bob"}])"));
  rig.connect(device);
  EXPECT_EQ(device.keys("project") + device.keys("issue"), "");
}

TEST_F(HubStream, DisablingEveryTableEmptiesThem) {
  ModelDevice& online = synced_device("online");
  ModelDevice& offline = synced_device("offline");
  offline.disconnect();
  for (const char* table : {"issue", "project"}) {
    v1::SyncChange change;
    change.set_disable(table);
    rig.change(change);
  }
  rig.connect(offline);
  for (const ModelDevice* device : {&online, &offline}) {
    EXPECT_EQ(device->keys("project") + device->keys("issue"), "");
  }
}

TEST_F(HubStream, UnsubscribingRemovesWhatNothingElseReachesAndMayBeRepeated) {
  add_issues(1500);
  ModelDevice& device = synced_device();
  rig.subscribe(device, select_of("issue", "this.id < 3"));
  rig.subscribe(device, select_of("issue", "this.id = 1"));
  device.unsubscribe("phone-1");
  rig.settle();
  expect_true_issues(device, "1 2");
  device.unsubscribe("phone-2");
  rig.settle();
  expect_true_issues(device, "1");

  rig.connect(device);
  device.unsubscribe("phone-2");
  rig.settle();
  EXPECT_TRUE(device.cancelling.empty());
  EXPECT_EQ(device.resets, 0U);
  expect_true_issues(device, "1");

  sat::SatUnsubsReq stale;
  stale.add_subscription_ids("hash:key");
  stale.add_subscription_ids("phone-2");
  device.call("unsubscribe", stale);
  rig.settle();
  EXPECT_FALSE(device.frames.at(device.frames.size() - 2).contains("phone-2"));

  device.disconnect();
  device.unsubscribe("phone-3");
  rig.connect(device);
  EXPECT_EQ(device.keys("project") + device.keys("issue"), "");
}

TEST_F(HubStream, ACancellationThatTheDeviceNeverHeardOfIsUndone) {
  ModelDevice& device = synced_device();
  device.unsubscribe("phone-1");
  device.stalled = true;
  rig.settle();
  device.stalled = false;
  rig.connect(device);
  retitle(1, "still subscribed");
  expect_true_issues(device, "1 2");
}

TEST_F(HubStream, ADeviceFromALostTimelineIsResetAndKeepsItsWrites) {
  ModelDevice& device = rig.online_device("phone");
  rig.subscribe(device, select_of("issue"));
  must(rig.engine->fork_database("app", "backup", std::nullopt));
  must(rig.transact(R"([{:project/id 1 :project/name "lost"}])"));
  must(rig.transact("[[:db/add :issue/title :db/index true]]"));  // a version that is lost too
  rig.settle();
  must(rig.engine->delete_database("app"));
  must(rig.engine->fork_database("backup", "app", std::nullopt));
  must(rig.engine->delete_database("backup"));
  rig.settle();
  device.write("issue", {{"id", "7"}, {"title", "unsent"}});
  for (int i = 0; i < 5; ++i) retitle(1, std::to_string(i));

  rig.connect(device);
  EXPECT_EQ(device.resets, 1U);
  EXPECT_EQ(device.cell("project", "1", "name"), "lost");
  rig.connect(device);
  EXPECT_EQ(device.cell("project", "1", "name"), "Alder");
  expect_true_issues(device, "1 2 7");
}

// The model itself checks for spurious compensations and dangling references.
TEST_F(HubStream, OldClientsGetParentsAlongAndChildrenFirst) {
  ModelDevice& device = rig.online_device("phone", "ann", 10);
  EXPECT_EQ(device.relations["issue"].columns(3).type(), "text");
  rig.subscribe(device, select_of("project"));
  rig.subscribe(device, select_of("issue"));
  retitle(1, "changed");
  EXPECT_EQ(device.transactions.back().ops.size(), 2U);
  must(rig.transact(R"([{:project/id 1 :project/owner "bob"}])"));
  rig.settle();
  const auto& ops = device.transactions.back().ops;
  ASSERT_EQ(ops.size(), 3U);
  EXPECT_EQ(ops[2].gone().relation_id(), device.relations["project"].relation_id());
}

}  // namespace
}  // namespace varve::test
