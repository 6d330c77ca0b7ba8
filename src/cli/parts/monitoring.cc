#include "net/http/monitoring.h"

#include "cli/server/server_part.h"

namespace varve::cli {
namespace {

class MonitoringPart final : public ServerPart {
 public:
  // Parts start in the order of their sections, and the monitor must be there before HTTP is.
  [[nodiscard]] std::string_view section() const override { return ""; }
  Parameters parameters() override { return {}; }

  Status open(Serving& serving) override {
    serving_ = &serving;
    net::add_monitoring_routes(serving.routes, monitor_, serving.host, serving.draining,
                               serving.folder);
    return {};
  }

  Status start(const std::string& endpoint) override {
    monitor_.emplace(service::Monitor::Watched{serving_->host, endpoint, serving_->draining,
                                               serving_->sinks, serving_->duplications,
                                               serving_->hub});
    return {};
  }

  // Parts stop in reverse, so no request is left, and what it watches is still there.
  void stop() override { monitor_.reset(); }

 private:
  const Serving* serving_ = nullptr;
  std::optional<service::Monitor> monitor_;
};

const PartRegistration kMonitoringPart(make_part<MonitoringPart>);

}  // namespace
}  // namespace varve::cli
