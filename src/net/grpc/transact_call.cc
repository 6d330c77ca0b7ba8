#include "net/grpc/transact_call.h"

#include "net/grpc/asking.h"
#include "net/grpc/traffic.h"

namespace varve::net {
namespace {

// Writes go in requests of about this size, so that the server decodes one as it commits another.
constexpr std::size_t kRequestBytes = kMiB;

std::vector<v1::TransactRequest> to_requests(std::span<const service::Write> writes) {
  std::vector<v1::TransactRequest> requests;
  std::size_t bytes = 0;
  for (const service::Write& write : writes) {
    bytes += write.forms.bytes.size();
    if (requests.empty() || bytes > kRequestBytes ||
        std::cmp_equal(requests.back().writes_size(), kMaxWritesPerRequest)) {
      requests.emplace_back();
      bytes = write.forms.bytes.size();
    }
    to_wire(write, *requests.back().add_writes());
  }
  return requests;
}

// It keeps one request ahead of the responses. More could fill both ways and stall. If the stream
// breaks or the server stops, each write's outcome says whether it may have committed.
Result<service::Outcomes> send_writes(const ServerList::Attempt& attempt,
                                      std::span<const service::Write> writes) {
  const std::vector<v1::TransactRequest> requests = to_requests(writes);
  VARVE_ASSIGN(const auto call, attempt.call(method_path(kVarveService, "Transact")));
  std::size_t sent = 0;
  const auto send = [&](std::size_t i) {
    if (i >= requests.size()) return;
    call->write(requests[i].SerializeAsString(), i + 1 == requests.size());
    sent += requests[i].writes_size();
  };
  service::Outcomes outcomes;
  send(0);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    send(i + 1);
    const auto response = read_next<v1::TransactResponse>(*call);
    if (!response) {
      const Error& error = response.error();
      // Each of these ends the stream at a request that was not taken.
      if (error.code == Code::kBusy || error.code == Code::kUnauthenticated ||
          error.code == Code::kForbidden) {
        outcomes.resize(writes.size(), std::unexpected(error));
      } else if (error.code == Code::kInDoubt) {
        outcomes.resize(sent, std::unexpected(error));
      } else if (!is_shutting_down(error)) {
        return std::unexpected(error);
      }
      outcomes.resize(writes.size(), fail(Code::kNoLeader, error.cause, error.place));
      return outcomes;
    }
    if (response->outcomes_size() != requests[i].writes_size()) return unexpected_answer();
    for (const v1::Outcome& outcome : response->outcomes()) outcomes.push_back(from_wire(outcome));
  }
  // Every write has its answer, so however the stream ends now changes nothing.
  std::ignore = call->read();
  return outcomes;
}

}  // namespace

Result<service::Outcomes> call_transact(ServerList& servers, std::vector<service::Write> writes) {
  if (writes.empty()) return service::Outcomes();
  service::Delivery delivery(std::move(writes));
  bool answered = false;
  bool failed = false;
  const auto attempt = [&](ServerList::Attempt& at) -> Status {
    const std::size_t before = delivery.unsettled().size();
    auto outcomes = send_writes(at, delivery.unsettled());
    if (!outcomes) {
      failed = outcomes.error().code != Code::kNoLeader;
      return std::unexpected(std::move(outcomes).error());
    }
    answered = true;
    Status settled = delivery.record(*std::move(outcomes));
    at.progressed = delivery.unsettled().size() < before;
    return settled;
  };
  const Cancellation never;
  const Status status = servers.persist(ServerList::Effect::kRepeatableChange, never, attempt);
  if (!status && (failed || !answered)) return std::unexpected(status.error());
  return std::move(delivery).finish();
}

}  // namespace varve::net
