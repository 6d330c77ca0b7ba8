#include <fcntl.h>
#include <unistd.h>

#include "journal/node/machine.h"
#include "journal/node/version_file.h"
#include "support/temp_folder.h"

namespace varve::journal::node_test {
namespace {

using namespace std::string_literals;
using NodeFolder = TwoNodes;

constexpr std::string_view kJavaVersion =
    "#Mon Jan 01 00:00:00 UTC 2024\nnamespaceID=7\nclusterID=c\\:1\ncTime=5\n"
    "storageType=JOURNAL_NODE\nlayoutVersion=-67\n";

TEST_F(NodeFolder, HasHadoopsBytes) {
  a_.epoch = 12;
  a_.segment = 1;
  EXPECT_EQ(a_.call(Method::kStartLogSegment, "txid: 1"), "");
  const std::string start_op = "\x18\0\0\0\x0c\0\0\0\0\0\0\0\x01\x70\x43\xf0\xb7"s;
  EXPECT_EQ(a_.send(1, 1, start_op), "");
  a_.committed = 1;
  a_.epoch = 13;
  EXPECT_EQ(a_.accept(1, 1, "b"), "");
  a_.repair();
  EXPECT_EQ(a_.contents(in_current("VERSION")), kJavaVersion.substr(kJavaVersion.find('\n') + 1));
  EXPECT_EQ(a_.contents(in_current("last-promised-epoch")), "13\n");
  EXPECT_EQ(a_.contents(in_current("last-writer-epoch")), "12\n");
  EXPECT_EQ(a_.contents(in_current("committed-txid")), "\0\0\0\0\0\0\0\x01"s);
  EXPECT_EQ(a_.contents(in_current("paxos/1")), "\x0a\x0a\x06\x08\x01\x10\x01\x18\x01\x10\x0d\n");
  EXPECT_TRUE(
      a_.contents(open_path(1)).starts_with("\xff\xff\xff\xbd\0\0\0\0"s + start_op + "\xff\xff"));
}

TEST_F(NodeFolder, OpensWhatHadoopLeaves) {
  const std::string header = "\xff\xff\xff\xbd\0\0\0\0"s;
  const std::string fill(5000, '\xff');
  Machine c(wires_, "c", 0, false);
  c.replace(in_current("VERSION"), kJavaVersion);
  c.replace(in_current("last-promised-epoch"), "3\n");
  c.replace(in_current("last-writer-epoch"), "2\n");
  c.replace(in_current("committed-txid"), "\0\0\0\0\0\0\0\x63"s);  // it lagged
  c.replace(final_path(1, 4), header + hdfs_ops(1, 4) + "torn" + fill);
  c.replace(open_path(1), header + hdfs_ops(1, 2) + fill);  // its syncer leaves this
  c.replace(open_path(5), header + hdfs_ops(5, 5) + fill);
  c.replace(open_path(5) + ".epoch=3", header + hdfs_ops(5, 7) + fill);
  c.replace(open_path(5) + ".epoch=2", "abandoned");
  c.replace(in_current("paxos/5"),
            "\x0a\x0a\x06\x08\x05\x10\x07\x18\x01\x10\x03\nsegmentState {\n");
  c.replace(open_path(8), fill);  // after a full disk
  c.restart();
  EXPECT_EQ(c.manifest(), "1-4, 5-7 open");
  EXPECT_EQ(c.served(1), header + hdfs_ops(1, 4));
  EXPECT_EQ(c.new_epoch(4), "lastSegmentTxId: 5");
  EXPECT_EQ(c.prepare(5), "5-7 open accepted 3");
  EXPECT_FALSE(c.has(open_path(5) + ".epoch=2"));
}

TEST(NodeVersionFile, IsReadAsJavaReadsIt) {
  const node::Version version = must(node::Version::parse(
      "\xef\xbb\xbf! note\r\n\r\n namespaceID : -2\r\nclusterID a\\u0041\\\r\n  \\=b\r\n"
      "cTime=9 \rstorageType=JOURNAL_NODE\nother=1\nlayoutVersion=-63"));
  EXPECT_EQ(version.identity, (Identity{0xfffffffe, "aA=b"}));
  EXPECT_EQ(version.created, 9);
  EXPECT_EQ(version.layout, -63);
  const node::Version odd{.identity = {0x80000000, " a\\b#c=d:e! "}};
  EXPECT_EQ(must(node::Version::parse(odd.text())).identity, odd.identity);
}

TEST_F(NodeFolder, NamesASmallFileThatMakesNoSense) {
  for (const auto& [name, bytes] :
       std::vector<std::pair<std::string, std::string>>{{"VERSION", ""},
                                                        {"VERSION", "namespaceID=7\n"},
                                                        {"last-promised-epoch", ""},
                                                        {"last-promised-epoch", "1x\n"},
                                                        {"last-writer-epoch", "-1\n"}}) {
    a_.replace(in_current(name), bytes);
    a_.restart();
    EXPECT_TRUE(refused(a_.call(Method::kIsFormatted), "IOException", in_current(name)));
    EXPECT_TRUE(refused(a_.new_epoch(9), "IOException", "rebuild the node"));
    EXPECT_EQ(a_.format(true), "");
  }
}

TEST_F(NodeFolder, AWildCommittedTxidLocksNoWriterOut) {
  a_.fill(1, 3);
  a_.replace(in_current("committed-txid"), "\x01\0\0\0\0\0\0\0"s);
  must(a_.disk.remove(in_current("varve-progress")));
  a_.restart();
  a_.committed = 3;
  EXPECT_EQ(a_.start(4), "");
}

TEST(NodeLock, ExcludesAnotherNodeAndJava) {
  const test::TempFolder folder;
  must(posix_file_system().make_folder(folder.path("j/current")));
  const std::string path = folder.path("j/in_use.lock");
  auto node = must(Node::open(folder.path(), {}));
  EXPECT_TRUE(
      must(read_file(posix_file_system(), path)).starts_with(std::to_string(getpid()) + "@"));
  EXPECT_TRUE(test::fails_with(Node::open(folder.path(), {}), Code::kBusy, "in_use.lock"));

  const int fd = open(path.c_str(), O_RDWR);
  struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  EXPECT_NE(fcntl(fd, F_SETLK, &whole), 0);
  node.reset();
  EXPECT_EQ(fcntl(fd, F_SETLK, &whole), 0);
  EXPECT_TRUE(test::fails_with(Node::open(folder.path(), {}), Code::kBusy, "in_use.lock"));
  close(fd);
}

constexpr const char* kUpgrade =
    "sInfo {layoutVersion: 4294967228 namespceID: 7 clusterID: 'c:1' cTime: 6}";

std::string can_roll_back(Machine& machine, int layout) {
  const std::string info = "{layoutVersion: 0 namespceID: 7 clusterID: 'c:1' cTime: 0}";
  return machine.call(Method::kCanRollBack, "storage " + info + " prevStorage " + info +
                                                " targetLayoutVersion: " + std::to_string(layout));
}

TEST_F(NodeFolder, RefusesAnUpgradeToALayoutThatItCouldNotOpen) {
  a_.fill(1, 3);
  EXPECT_EQ(a_.call(Method::kDoPreUpgrade), "");
  const char* const upgrade =
      "sInfo {layoutVersion: 4294967040 namespceID: 7 clusterID: 'c:1' cTime: 6}";
  EXPECT_TRUE(refused(a_.call(Method::kDoUpgrade, upgrade), "IllegalArgumentException", "-256"));
  EXPECT_EQ(a_.call(Method::kDoUpgrade, kUpgrade), "");
}

TEST_F(NodeFolder, UpgradesAndThenRollsBackOrFinalizes) {
  for (Machine* machine : {&a_, &b_}) {
    machine->fill(1, 3);
    EXPECT_EQ(can_roll_back(*machine, -67), "canRollBack: false");
    EXPECT_TRUE(refused(machine->call(Method::kDoUpgrade, kUpgrade), "IOException", "must exist"));
    EXPECT_EQ(machine->call(Method::kDoPreUpgrade), "");
    EXPECT_EQ(machine->call(Method::kDoUpgrade, kUpgrade), "");
    machine->fill(4, 5);
    machine->restart();
    EXPECT_EQ(machine->call(Method::kGetStorageInfo),
              R"(layoutVersion: 4294967228 namespceID: 7 clusterID: "c:1" cTime: 6)");
    EXPECT_TRUE(refused(machine->new_epoch(1), "IOException", "last promise 1"));
    EXPECT_TRUE(refused(machine->call(Method::kDoPreUpgrade), "IOException", "must not exist"));
    EXPECT_EQ(can_roll_back(*machine, -67), "canRollBack: true");
    EXPECT_TRUE(refused(can_roll_back(*machine, -60), "IOException", "Cannot rollback"));
  }
  EXPECT_EQ(a_.call(Method::kDoRollback), "");
  EXPECT_EQ(a_.call(Method::kGetJournalCTime), "resultCTime: 5");
  EXPECT_EQ(a_.manifest(), "1-3");
  EXPECT_EQ(b_.call(Method::kDoFinalize), "");
  EXPECT_EQ(b_.call(Method::kDoFinalize), "");
  EXPECT_EQ(can_roll_back(b_, -67), "canRollBack: false");
  EXPECT_EQ(b_.tail(1), with_header(singles(1, 5)));
}

TEST_F(NodeFolder, AnUpgradeSurvivesAFaultAtAnyStep) {
  for (const Method ending : {Method::kDoRollback, Method::kDoFinalize}) {
    for (std::uint64_t n = 0;; ++n) {
      SCOPED_TRACE(n);
      Machine c(wires_, "c", n);
      c.fill(1, 3);
      c.disk.schedule(Fault::kPowerLoss, n);
      c.call(Method::kDoPreUpgrade);
      const bool upgraded = c.call(Method::kDoUpgrade, kUpgrade).empty();
      c.call(ending);
      if (!c.disk.faulted()) break;
      c.restart();
      EXPECT_EQ(c.tail(1), with_header(singles(1, 3)));
      EXPECT_TRUE(refused(c.new_epoch(1), "IOException", "last promise 1"));
      if (upgraded && ending == Method::kDoFinalize) {
        EXPECT_EQ(c.call(Method::kGetJournalCTime), "resultCTime: 6");
      }
      EXPECT_EQ(c.call(Method::kDoFinalize), "");
      EXPECT_EQ(c.call(Method::kDoPreUpgrade), "");
    }
  }
}

TEST_F(NodeFolder, DiscardsWholeSegments) {
  a_.fill(1, 3);
  a_.fill(4, 6);
  a_.committed = 6;
  a_.fill(7, 8, false);
  EXPECT_TRUE(refused(a_.call(Method::kDiscardSegments, "startTxId: 5"), "IllegalStateException",
                      "middle"));
  EXPECT_EQ(a_.call(Method::kDiscardSegments, "startTxId: 4"), "");
  EXPECT_TRUE(a_.has(final_path(4, 6) + ".trash"));
  a_.restart();
  EXPECT_EQ(a_.manifest(), "1-3");
  a_.committed = 3;
  EXPECT_EQ(a_.start(4), "");
}

}  // namespace
}  // namespace varve::journal::node_test
