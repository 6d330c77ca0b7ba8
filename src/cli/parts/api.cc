#include "cli/server/server_part.h"
#include "net/http/api/routes.h"

namespace varve::cli {
namespace {

class ApiPart final : public ServerPart {
 public:
  [[nodiscard]] std::string_view section() const override { return "HTTP API"; }
  Parameters parameters() override { return {}; }

  Status open(Serving& serving) override {
    net::add_api_routes(serving.routes, serving.host);
    return {};
  }
};

const PartRegistration kApiPart(make_part<ApiPart>);

}  // namespace
}  // namespace varve::cli
