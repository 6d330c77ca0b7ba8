// Hadoop IPC: frames as a client and as a server reads them, and their calls on a journal node.
#include <fmt/format.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include "base/bytes.h"
#include "fuzz/target.h"
#include "journal/node/node.h"
#include "journal/record.h"
#include "journal/segment.h"
#include "net/hadoop/frame_buffer.h"
#include "net/hadoop/ipc.h"
#include "support/expect.h"
#include "support/manual_clock.h"
#include "support/simulated_disk.h"
#include "wire/qjournal.pb.h"

namespace varve::fuzz {
namespace {

namespace ipc = net::ipc;
using journal::Method;

std::string start_frame() {
  std::string frame;
  journal::put_record(frame, {journal::RecordKind::kStart, journal::LogIndex{1}});
  return frame;
}

// Whatever URL a call names, nothing leaves the process.
class OneSegmentNetwork final : public journal::Network {
 public:
  std::unique_ptr<journal::Links> connect(const std::vector<std::string>&) override {
    throw std::logic_error("only repair connects");
  }
  Status download(const std::string&, Millis, const Sink& sink) override {
    return sink(std::string(journal::kSegmentHeader) + start_frame());
  }
};

// The frames of `stream`, which arrives a few bytes at a time.
Inputs cut_frames(std::string_view stream) {
  Inputs frames;
  ipc::FrameBuffer buffer;
  while (!stream.empty() && buffer.announced().value_or(0) <= ipc::FrameBuffer::kKeptBytes) {
    const std::span<char> space = buffer.space();
    const std::size_t size = stream.copy(space.data(), std::min<std::size_t>(space.size(), 61));
    stream.remove_prefix(size);
    buffer.filled(size);
    while (const auto frame = buffer.take()) frames.emplace_back(*frame);
    buffer.trim();
  }
  return frames;
}

bool answer_frame(journal::Node& node, std::string_view frame) {
  ipc::Caller caller;
  const auto rest = ipc::parse_header(frame, caller);
  if (!rest) return false;
  const auto call = ipc::parse_call(*rest);
  if (!call) return ipc::is_context(*rest) || ipc::is_sasl_negotiation(*rest);
  const journal::Answer answer = node.call(call->method, call->request);
  const std::string reply = answer
                                ? ipc::success_frame(caller, *answer)
                                : ipc::fault_frame(caller, {.exception = answer.error().exception,
                                                            .message = answer.error().message});
  const ipc::Reply parsed = ipc::parse_reply(cut_frames(reply).at(0)).value();
  EXPECT_EQ(parsed.call_id, caller.call_id);
  EXPECT_EQ(parsed.answer.value_or("refused"), answer.value_or("refused"));
  return answer.has_value();
}

// The result is the last frame's.
bool run_hadoop(std::string_view input) {
  for (const std::string& frame : cut_frames(input)) ipc::parse_reply(frame);
  test::SimulatedDisk disk;
  test::ManualClock clock;
  OneSegmentNetwork network;
  const journal::NodeOptions options{.fs = &disk, .clock = &clock, .network = &network};
  auto node = test::must(journal::Node::open("node", options));
  bool taken = false;
  for (const std::string_view frame : split_messages(input)) {
    taken = ipc::parse_reply(frame).has_value();
    taken = answer_frame(*node, frame) || taken;
  }
  // A node starts even with a journal that it cannot load, so the seeds' journal is asked.
  hadoop::hdfs::GetJournalStateRequestProto request;
  request.mutable_jid()->set_identifier("j");
  const auto state = [&] {
    return node->call(Method::kGetJournalState, request.SerializeAsString());
  };
  if (!state()) return taken;
  node = nullptr;
  node = test::must(journal::Node::open("node", options));
  const journal::Answer reopened = state();
  EXPECT_TRUE(reopened.has_value()) << reopened.error().message;
  return taken;
}

// `fields` is the request, in Protobuf's text format.
std::string call_frame(Method method, const std::string& fields) {
  namespace pb = google::protobuf;
  std::string type(journal::method_name(method));
  type[0] = static_cast<char>(std::toupper(type[0]));
  const pb::FileDescriptor* file = hadoop::hdfs::JournalIdProto::descriptor()->file();
  const std::unique_ptr<pb::Message> request(
      pb::MessageFactory::generated_factory()
          ->GetPrototype(file->FindMessageTypeByName(type + "RequestProto"))
          ->New());
  EXPECT_TRUE(pb::TextFormat::ParseFromString(fields, request.get())) << fields;
  const std::string bytes = request->SerializeAsString();
  const ipc::Caller caller{1, std::string(16, 'c'), 0};
  return ipc::call_head(caller, method, bytes.size()).substr(sizeof(std::uint32_t)) + bytes;
}

Inputs hadoop_seeds() {
  const std::string jid = "jid {identifier: 'j'} ";
  const auto storage = [](int time) {
    return fmt::format("{{layoutVersion: 4294967229 namespceID: 7 clusterID: 'c' cTime: {}}} ",
                       time);
  };
  const std::string space =
      "nsInfo {buildVersion: '' unused: 0 blockPoolID: '' softwareVersion: '' storageInfo " +
      storage(1) + "} ";
  int serial = 0;
  const auto next = [&serial] {
    return fmt::format("reqInfo {{journalId {{identifier: 'j'}} epoch: 1 ipcSerialNumber: {}}} ",
                       ++serial);
  };
  std::string records;
  for (const char byte : start_frame()) records += fmt::format("\\x{:02x}", std::uint8_t(byte));

  const std::string opening = join_messages(
      {call_frame(Method::kFormat, jid + space),
       call_frame(Method::kNewEpoch, jid + space + "epoch: 1"),
       call_frame(Method::kStartLogSegment, next() + "txid: 1 layoutVersion: -63"),
       call_frame(Method::kJournal,
                  next() + "firstTxnId: 1 numTxns: 1 segmentTxnId: 1 records: '" + records + "'")});
  const std::string finalize =
      call_frame(Method::kFinalizeLogSegment, next() + "startTxId: 1 endTxId: 1");
  const std::vector<Inputs> sequels = {
      {call_frame(Method::kHeartbeat, next()), call_frame(Method::kGetJournalState, jid),
       call_frame(Method::kGetJournaledEdits, jid + "sinceTxId: 1 maxTxns: 9")},
      {finalize, call_frame(Method::kGetEditLogManifest, jid + "sinceTxId: 1 inProgressOk: true"),
       call_frame(Method::kPurgeLogs, next() + "minTxIdToKeep: 2")},
      {call_frame(Method::kPrepareRecovery, next() + "segmentTxId: 1"),
       call_frame(Method::kAcceptRecovery,
                  next() + "stateToAccept {startTxId: 1 endTxId: 1 isInProgress: true} "
                           "fromURL: 'http://localhost/getJournal?jid=j&segmentTxId=1'")},
      {finalize, call_frame(Method::kDoPreUpgrade, jid),
       call_frame(Method::kDoUpgrade, jid + "sInfo " + storage(2)),
       call_frame(Method::kCanRollBack, jid + "targetLayoutVersion: -67 storage " + storage(2) +
                                            "prevStorage " + storage(1)),
       call_frame(Method::kDoRollback, jid), call_frame(Method::kDoFinalize, jid)},
      {finalize, call_frame(Method::kDiscardSegments, jid + "startTxId: 1"),
       call_frame(Method::kIsFormatted, jid), call_frame(Method::kGetJournalCTime, jid)}};

  const std::string greeting = ipc::greeting(std::string(16, 'c')).substr(ipc::kPreambleBytes);
  Inputs seeds = {greeting + ipc::sasl_waiver_frame(), cut_frames(greeting).at(0),
                  cut_frames(ipc::success_frame({1}, "response")).at(0),
                  cut_frames(ipc::fault_frame({1}, {.exception = "E", .message = "why"})).at(0)};
  for (const Inputs& sequel : sequels) seeds.push_back(opening + join_messages(sequel));
  return seeds;
}

}  // namespace

const Target kHadoop = {"hadoop", run_hadoop, hadoop_seeds};

}  // namespace varve::fuzz
