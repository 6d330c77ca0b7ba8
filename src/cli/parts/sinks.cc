#include "cli/sinks.h"

#include "cli/server/server_part.h"
#include "net/grpc/sink_calls.h"

namespace varve::cli {
namespace {

class SinksPart final : public ServerPart {
 public:
  [[nodiscard]] std::string_view section() const override { return "Sinks"; }
  Parameters parameters() override { return {connectors_option(connectors_)}; }

  Status open(Serving& serving) override {
    const service::Host& host = serving.host;
    sinks_ = run_sinks(host.engine, connectors_, sink::Supervisor::Mode::kAlways);
    net::add_sinks(serving.methods, *sinks_);
    serving.sinks = sinks_.get();
    return {};
  }

 private:
  std::string connectors_;
  std::unique_ptr<service::Sinks> sinks_;
};

const PartRegistration kSinksPart(make_part<SinksPart>);

}  // namespace
}  // namespace varve::cli
