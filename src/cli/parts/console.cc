#include "net/http/console.h"

#include "cli/server/server_part.h"

// From cmake/Console.cmake.
namespace varve::embedded {
std::string_view console_page();
std::string_view console_script();
std::string_view console_style();
std::string_view console_icon();
std::string_view console_sans();
std::string_view console_mono();
std::string_view console_notices();
}  // namespace varve::embedded

namespace varve::cli {
namespace {

class WebConsolePart final : public ServerPart {
 public:
  [[nodiscard]] std::string_view section() const override { return "Web console"; }
  Parameters parameters() override { return {}; }

  Status open(Serving& serving) override {
    net::add_console_routes(
        serving.routes, embedded::console_page(),
        {{"console.js", "text/javascript; charset=utf-8", embedded::console_script()},
         {"console.css", "text/css; charset=utf-8", embedded::console_style()},
         {"icon.svg", "image/svg+xml", embedded::console_icon()},
         {"inter-latin-wght-normal.woff2", "font/woff2", embedded::console_sans()},
         {"jetbrains-mono-latin-wght-normal.woff2", "font/woff2", embedded::console_mono()},
         {"notices.txt", "text/plain; charset=utf-8", embedded::console_notices()}});
    return {};
  }
};

const PartRegistration kWebConsolePart(make_part<WebConsolePart>);

}  // namespace
}  // namespace varve::cli
