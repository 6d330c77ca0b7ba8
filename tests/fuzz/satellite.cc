// Satellite's frames, from a device that has a valid token.
#include <gtest/gtest.h>

#include "fuzz/target.h"
#include "sync/hub_rig.h"

namespace varve::fuzz {
namespace {

using test::ModelDevice;

void fill_hub(test::HubRig& rig) {
  test::must(rig.transact(R"([
    {:db/id "a" :project/id 1 :project/name "Alder" :project/owner "ann" :project/secret "hush"}
    {:db/id "b" :project/id 2 :project/name "private" :project/owner "bob"}
    {:issue/id 1 :issue/project "a" :issue/title "one" :issue/points 1}])"));
  rig.enable("project", "owner = auth.sub", "owner = auth.sub", {"id", "name", "owner"});
  rig.enable("issue", "true", "points IS NULL OR points < 90");
}

// Whatever Ann's device sends, it sees and changes nothing of Bob's, and no hidden column.
bool run_satellite(std::string_view input) {
  test::HubRig rig;
  fill_hub(rig);
  const test::TaggedRow bobs = rig.rows("project")["project"]["2"];
  ModelDevice& device = rig.add_device("phone");
  device.stalled = true;
  device.connect(*rig.hub, rig.token("ann"));
  for (const std::string_view frame : split_messages(input)) {
    rig.settle();
    device.send(std::string(frame));
  }
  rig.settle();
  for (const test::FakeSocket::Item& item : device.socket->down) {
    for (const std::string_view secret : {"hush", "private"}) {
      EXPECT_TRUE(!item.bytes.contains(secret) || input.contains(secret));
    }
  }
  EXPECT_TRUE(rig.rows("project")["project"]["2"] == bobs);
  // Deleting the row may take its secret away, but nothing may write another.
  const Db db = rig.db();
  const auto secrets = index::Range::attribute(db.schema().attribute("project/secret")->id);
  test::must(db.scan(secrets).for_each([](const Datom& one) { EXPECT_EQ(one.v.text(), "hush"); }));
  return device.socket->close_code == 0;
}

// What a well-behaved device sends after its token, up to the end of each of its deeds.
Inputs satellite_seeds() {
  test::HubRig rig;
  fill_hub(rig);
  ModelDevice& device = rig.add_device("phone");
  device.connect(*rig.hub, rig.token("ann"));
  Inputs frames;
  Inputs seeds;
  const auto record = [&] {
    for (bool moved = true; moved;) {
      moved = rig.hub->work_once() || rig.commit_one() || device.step_down();
      if (moved || device.socket->up.empty()) continue;
      const test::FakeSocket::Item item = device.socket->up.front();
      moved = device.step_up();
      if (moved && item.kind == test::FakeSocket::Kind::kMessage) frames.push_back(item.bytes);
    }
    seeds.push_back(join_messages({frames.begin() + 1, frames.end()}));
  };
  record();
  device.subscribe(test::projects_with_issues("this.name LIKE 'A%'"));
  record();
  device.write("issue", {{"id", "4"}, {"project", "1"}, {"title", "four"}});
  record();
  device.write("project", {{"id", "1"}, {"name", "Aspen"}});
  device.write("issue", {{"id", "1"}, {"points", "99"}});
  record();
  device.erase("project", "1");
  device.acknowledge();
  device.unsubscribe(device.active.begin()->first);
  record();
  return seeds;
}

}  // namespace

const Target kSatellite = {"satellite", run_satellite, satellite_seeds};

}  // namespace varve::fuzz
