#include "net/grpc/sink_calls.h"

#include "net/grpc/asking.h"
#include "wire/varve_sinks.pb.h"

namespace varve::net {
namespace {

using service::Sinks;

constexpr const char* kSinksService = "varve.v1.Sinks";

Result<v1::SinkResponse> add_sink(Sinks& sinks, const v1::AddSinkRequest& request,
                                  const Cancellation& stop) {
  VARVE_TRY(sinks.add(request, stop));
  return v1::SinkResponse();
}

Result<v1::SinkResponse> change_sink(Sinks& sinks, const v1::ChangeSinkRequest& request,
                                     const Cancellation& /*stop*/) {
  VARVE_TRY(sinks.change(request));
  return v1::SinkResponse();
}

Result<v1::ListSinksResponse> list_sinks(Sinks& sinks, const v1::ListSinksRequest& request,
                                         const Cancellation& /*stop*/) {
  return sinks.list(request.database());
}

Result<v1::SinkStatus> wait_for_sink(Sinks& sinks, const v1::SinkName& name,
                                     const Cancellation& stop) {
  return sinks.wait(name, stop);
}

Status verify_sink(Sinks& sinks, const v1::SinkName& name, Call& call) {
  const auto send = [&](const v1::SinkFinding& finding) { return write(call, finding); };
  return sinks.verify(name, send, call.stop());
}

class RemoteSinks final : public Sinks {
 public:
  explicit RemoteSinks(RemoteOptions options) : servers_(std::move(options)) {}

  Status add(const v1::AddSinkRequest& request, const Cancellation& stop) override {
    VARVE_TRY(
        ask<v1::SinkResponse>(servers_, Effect::kChange, kSinksService, "AddSink", request, stop));
    return {};
  }

  Status change(const v1::ChangeSinkRequest& request) override {
    VARVE_TRY(ask<v1::SinkResponse>(servers_, Effect::kChange, kSinksService, "ChangeSink", request,
                                    Cancellation()));
    return {};
  }

  Result<v1::ListSinksResponse> list(const std::string& database) override {
    v1::ListSinksRequest request;
    request.set_database(database);
    return ask<v1::ListSinksResponse>(servers_, Effect::kRead, kSinksService, "ListSinks", request,
                                      Cancellation());
  }

  Result<v1::SinkStatus> wait(const v1::SinkName& name, const Cancellation& stop) override {
    return ask<v1::SinkStatus>(servers_, Effect::kRead, kSinksService, "WaitForSink", name, stop);
  }

  Status verify(const v1::SinkName& name, const FindingVisitor& visit,
                const Cancellation& stop) override {
    return servers_.persist(Effect::kRead, stop, [&](ServerList::Attempt& attempt) -> Status {
      VARVE_ASSIGN(const auto call, attempt.call(method_path(kSinksService, "VerifySink")));
      call->write(name.SerializeAsString(), true);
      while (true) {
        VARVE_ASSIGN(const auto finding, read_next<v1::SinkFinding>(*call));
        attempt.last = true;
        VARVE_TRY(visit(finding));
        if (finding.has_summary()) return {};
      }
    });
  }

 private:
  using Effect = ServerList::Effect;

  ServerList servers_;
};

}  // namespace

void add_sinks(Methods& methods, Sinks& sinks) {
  const ServiceBuilder own(methods, kSinksService, sinks);
  own.leader().unary("AddSink", add_sink);
  own.leader().unary("ChangeSink", change_sink);
  own.leader(Route::kLeaderRepeatable).unary("ListSinks", list_sinks);
  own.leader(Route::kLeaderRepeatable).unary("WaitForSink", wait_for_sink, Lane::kFeeds);
  own.leader().stream("VerifySink", Lane::kLongRequests, verify_sink);
}

std::unique_ptr<Sinks> remote_sinks(RemoteOptions options) {
  return std::make_unique<RemoteSinks>(std::move(options));
}

}  // namespace varve::net
