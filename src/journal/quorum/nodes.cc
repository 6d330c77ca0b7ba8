#include "journal/quorum/nodes.h"

#include <algorithm>

#include "journal/quorum/channels.h"

namespace varve::journal {
namespace {

void note_refusal(NodeReport& report, const Refusal& refusal) {
  using State = NodeReport::State;
  report.trouble = first_line(refusal);
  if (refusal.exception.empty()) {
    report.state = State::kUnreachable;
  } else {
    report.state = is_unformatted(refusal) ? State::kUnformatted : State::kFailing;
  }
}

}  // namespace

std::vector<NodeReport> inspect_nodes(const Quorum& quorum) {
  std::vector<NodeReport> reports;
  for (const std::string& node : quorum.uri.nodes) {
    reports.push_back({.address = node, .trouble = "no answer"});
  }
  std::size_t finished = 0;
  Channels channels(quorum);
  for (std::size_t node = 0; node < channels.size(); ++node) {
    NodeReport& report = reports[node];
    const auto take_state = [&report](const Answer& answer) {
      if (!answer) return note_refusal(report, answer.error());
      const std::optional<NodeState> state = read_node_state(*answer);
      if (!state) return note_refusal(report, Channels::malformed());
      report = {report.address, NodeReport::State::kUp, state->promised_epoch};
    };
    const auto take_manifest = [&report, &finished](const Answer& answer) {
      ++finished;
      if (!answer) return note_refusal(report, answer.error());
      const Manifest manifest = read_manifest(*answer).value_or(Manifest{});
      for (const Manifest::Segment& segment : manifest.segments) {
        report.last = std::max(report.last, segment.last);
      }
    };
    channels.post(node, state_call(take_state));
    channels.post(
        node,
        {.method = Method::kGetEditLogManifest,
         .encode = [](const Stamp& stamp) { return manifest_request(stamp.journal, LogIndex{1}); },
         .done = take_manifest});
  }
  channels.run_until([&] { return finished == reports.size(); }, quorum.timeout);
  return reports;
}

Status format_node(const Quorum& quorum, std::size_t node) {
  const std::string& address = quorum.uri.nodes[node];
  Channels channels(quorum);
  Answer answer = channels.ask_one(node, {Method::kIsFormatted, [](const Stamp& stamp) {
                                            return naming_request(stamp.journal);
                                          }});
  // Older JournalNodes format without asking whether there is anything to lose.
  if (answer && read_is_formatted(*answer) != false) {
    return fail(Code::kConflict, "this node already has a journal called " + quorum.uri.name,
                address);
  }
  if (answer) {
    answer = channels.ask_one(node, {Method::kFormat, [&quorum](const Stamp& stamp) {
                                       return format_request(stamp.journal, quorum.identity);
                                     }});
  }
  if (answer) return {};
  NodeReport report;
  note_refusal(report, answer.error());
  return fail(Code::kUnavailable, "it could not be formatted: " + report.trouble, address);
}

}  // namespace varve::journal
