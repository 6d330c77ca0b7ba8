#include "net/grpc/forwarder.h"

#include "net/grpc/asking.h"
#include "net/grpc/cluster_codec.h"
#include "net/grpc/errors.h"
#include "net/grpc/single_call.h"
#include "net/grpc/traffic.h"

namespace varve::net {
namespace {

using service::Leader;
using service::Relayed;

Status pass_request(Call& from, v1::ForwardRequest& out) {
  VARVE_ASSIGN(std::optional<std::string> request, from.read());
  if (request) out.set_request(*std::move(request));
  return {};
}

Result<v1::ForwardResponse> next_step(ClientCall& forwarded) {
  VARVE_ASSIGN(const std::optional<std::string> bytes, forwarded.read());
  if (!bytes) return fail(Code::kInDoubt, "the call ended early");
  return parse<v1::ForwardResponse>(*bytes);
}

// Gives the client a response, or the leader the client's next request. A failure is the client's.
Status take_step(v1::ForwardResponse step, ClientCall& forwarded, Call& client) {
  if (step.has_response()) {
    VARVE_TRY(client.wait_for_room());
    client.send(std::move(*step.mutable_response()));
    return {};
  }
  v1::ForwardRequest next;
  VARVE_TRY(pass_request(client, next));
  forwarded.write(next.SerializeAsString(), false);
  return {};
}

// Why a call that was sent has no end.
Error unfinished(Error error, const Leader& leader) {
  if (is_shutting_down(error)) return {Code::kNoLeader, "the leader is shutting down"};
  if (error.code == Code::kUnsupported) {
    return {Code::kNoLeader, "the server at " + leader.endpoint + " is not of this cluster"};
  }
  // A refusal of the caller comes as the method's end, so this one is of the server itself.
  if (error.code == Code::kUnauthenticated || error.code == Code::kForbidden) {
    return {Code::kNoLeader, "the leader at " + leader.endpoint +
                                 " refuses this server: give both the same --server-key-file"};
  }
  if (error.code == Code::kBusy || error.code == Code::kLimit) return error;
  return service::in_doubt(
      "contact with the leader was lost, so the change may or may not have been made",
      leader.endpoint);
}

// Passes messages both ways, as the leader asks, until it has the method's end.
Result<v1::ForwardResponse::End> converse(const Leader& leader, ClientCall& forwarded,
                                          Call& client) {
  while (true) {
    Result<v1::ForwardResponse> step = next_step(forwarded);
    if (!step) return std::unexpected(unfinished(std::move(step).error(), leader));
    if (step->has_end()) {
      std::ignore = forwarded.read();  // the status, which adds nothing
      return std::move(*step->mutable_end());
    }
    const Status taken = take_step(*std::move(step), forwarded, client);
    if (taken) continue;
    // A token that is revoked meanwhile says nothing of the leader.
    const Error& error = taken.error();
    return std::unexpected(error.code == Code::kUnauthenticated ? error
                                                                : unfinished(error, leader));
  }
}

// A yes or a no, from a response's `field`.
template <typename Response>
Relayed<bool> answer_in(const Relayed<std::string>& relayed, bool (Response::*field)() const,
                        const Leader& leader) {
  if (!relayed.result) return {std::unexpected(relayed.result.error()), relayed.mark};
  const auto response = parse<Response>(*relayed.result);
  if (response) return {((*response).*field)(), relayed.mark};
  return {std::unexpected(service::in_doubt(unexpected_answer().error().cause, leader.endpoint))};
}

}  // namespace

Relayed<void> Forwarder::relay(const Leader& leader, const std::string& path, Call& call) {
  v1::ForwardRequest first;
  first.set_journal(leader.journal);
  first.set_epoch(leader.epoch);
  first.set_method(path);
  first.set_caller(call.caller()->name);
  if (Status read = pass_request(call, first); !read) return {std::move(read)};
  const auto forwarded = channel_to(leader.endpoint)
                             ->call(method_path(kClusterService, "Forward"), call.stop(),
                                    {leader.patience, leader.replaced});
  if (!forwarded) {
    // The reason may be TLS, which waiting does not mend.
    const Error& error = forwarded.error();
    std::string cause = "the leader at " + leader.endpoint + " cannot be reached";
    if (error.cause != no_server_at(leader.endpoint).error().cause) cause += ": " + error.message();
    return {fail(Code::kNoLeader, std::move(cause))};
  }
  (*forwarded)->write(first.SerializeAsString(), false);
  auto end = converse(leader, **forwarded, call);
  if (!end) return {std::unexpected(std::move(end).error())};

  Relayed<void> relayed;
  if (end->has_mark()) relayed.mark = from_wire(end->mark());
  if (end->has_error()) relayed.result = std::unexpected(from_wire(end->error()));
  if (end->has_response()) call.send_last(std::move(*end->mutable_response()));
  return relayed;
}

Relayed<std::string> Forwarder::relay(const Leader& leader, const std::string& path,
                                      std::string request, const Cancellation& stop,
                                      std::string_view caller) {
  auto named = std::make_shared<const auth::Principal>(auth::Principal{std::string(caller)});
  SingleCall call(std::move(request), std::move(named), stop);
  Relayed<void> relayed = relay(leader, path, call);
  if (!relayed.result) return {std::unexpected(std::move(relayed.result).error()), relayed.mark};
  return {std::move(call.response), relayed.mark};
}

Relayed<service::Outcomes> Forwarder::transact(const Leader& leader,
                                               std::span<const service::Write> writes) {
  v1::TransactRequest request;
  const std::string author = writes.empty() ? "" : writes.front().author;
  for (const service::Write& write : writes) {
    VARVE_CHECK(write.author == author);
    to_wire(write, *request.add_writes());
  }
  auto [bytes, mark] = relay(leader, method_path(kVarveService, "Transact"),
                             request.SerializeAsString(), Cancellation(), author);
  if (!bytes) return {std::unexpected(std::move(bytes).error())};
  const auto response = parse<v1::TransactResponse>(*bytes);
  if (!response || response->outcomes_size() != request.writes_size()) {
    return {std::unexpected(service::in_doubt(unexpected_answer().error().cause, leader.endpoint))};
  }
  service::Outcomes outcomes;
  for (const v1::Outcome& outcome : response->outcomes()) outcomes.push_back(from_wire(outcome));
  return {std::move(outcomes), mark};
}

Relayed<bool> Forwarder::create_database(const Leader& leader, const std::string& name,
                                         const service::Source& schema, const std::string& caller) {
  v1::CreateDatabaseRequest request;
  request.set_database(name);
  to_wire(schema, *request.mutable_schema());
  return answer_in(relay(leader, method_path(kVarveService, "CreateDatabase"),
                         request.SerializeAsString(), Cancellation(), caller),
                   &v1::CreateDatabaseResponse::created, leader);
}

Relayed<bool> Forwarder::delete_database(const Leader& leader, const std::string& name,
                                         const std::string& caller) {
  v1::DeleteDatabaseRequest request;
  request.set_database(name);
  return answer_in(relay(leader, method_path(kVarveService, "DeleteDatabase"),
                         request.SerializeAsString(), Cancellation(), caller),
                   &v1::DeleteDatabaseResponse::deleted, leader);
}

Result<journal::Mark> Forwarder::confirm(const Leader& leader, const Cancellation& stop) {
  VARVE_ASSIGN(const std::string bytes,
               relay(leader, method_path(kClusterService, "Confirm"), {}, stop).result);
  VARVE_ASSIGN(const auto mark, parse<v1::Mark>(bytes));
  return from_wire(mark);
}

Result<std::vector<service::ServerReport>> Forwarder::announce(const Leader& leader,
                                                               const service::ServerReport& self,
                                                               const Cancellation& stop) {
  v1::Server request;
  to_wire(self, request);
  const std::string path = method_path(kClusterService, "Announce");
  VARVE_ASSIGN(const std::string bytes,
               relay(leader, path, request.SerializeAsString(), stop).result);
  VARVE_ASSIGN(const auto servers, parse<v1::Servers>(bytes));
  return from_wire(servers);
}

std::shared_ptr<Channel> Forwarder::channel_to(const std::string& endpoint) {
  const std::scoped_lock lock(mutex_);
  if (!channel_ || endpoint != endpoint_) channel_ = open_channel(endpoint, credentials_);
  endpoint_ = endpoint;
  return channel_;
}

}  // namespace varve::net
