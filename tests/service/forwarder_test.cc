#include "net/grpc/forwarder.h"

#include "net/grpc/guard.h"
#include "net/grpc/transport.h"
#include "support/expect.h"
#include "wire/varve.pb.h"

namespace varve::net {
namespace {

using test::must;

// Its token is revoked after its first request.
class RevokedCall final : public Call {
 public:
  [[nodiscard]] const service::Caller& caller() const override { return caller_; }
  [[nodiscard]] const Cancellation& stop() const override { return stop_; }
  Result<std::optional<std::string>> read() override { return "first"; }
  void send(std::string /*message*/) override {}
  Status wait_for_room() override { return fail(Code::kUnauthenticated, "ann was revoked"); }
  void send_last(std::string /*message*/) override {}

 private:
  service::Caller caller_ = std::make_shared<const auth::Principal>(auth::Principal{"ann"});
  Cancellation stop_;
};

TEST(ForwarderTest, ATokenThatIsRevokedMidwayIsNotBlamedOnTheServerKey) {
  const auto respond = [](Call& call) {
    v1::ForwardResponse step;
    step.set_response("a finding");
    call.send(step.SerializeAsString());
    return Status();
  };
  Methods methods{{"/varve.v1.Cluster/Forward", true, Threaded{Lane::kForwarded, respond}}};
  must(guard(methods, service::open_gate()));
  const auto leader = must(serve_methods(std::move(methods), "127.0.0.1:0", {kMiB}));

  RevokedCall call;
  const auto relayed = Forwarder().relay({.endpoint = leader->address(), .patience = 30'000},
                                         "/varve.v1.Sinks/VerifySink", call);
  EXPECT_TRUE(test::fails_with(relayed.result, Code::kUnauthenticated, "ann was revoked"));
}

}  // namespace
}  // namespace varve::net
