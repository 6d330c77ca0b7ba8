#include "cli/sinks.h"

#include <filesystem>

#include "net/grpc/connector_client.h"
#include "net/process/connectors.h"

namespace varve::cli {
namespace {

// Where `cmake --install` puts them, under whichever prefix this program is in. Empty if nowhere.
std::string installed_connectors() {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  const auto folder = program.parent_path().parent_path() / "libexec/varve/connectors";
  return !error && std::filesystem::is_directory(folder, error) ? folder.string() : "";
}

}  // namespace

Parameter connectors_option(std::string& folder) {
  return {"--connectors", "DIR",
          "The programs that sinks may name (PREFIX/libexec/varve/connectors)",
          [&folder](std::string_view path) -> Status {
            if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) {
              return fail(Code::kNotFound, "there is no folder " + std::string(path));
            }
            folder = path;
            return {};
          }};
}

std::unique_ptr<service::Sinks> run_sinks(engine::Engine& engine, const std::string& connectors,
                                          sink::Supervisor::Mode mode) {
  sink::Outside outside =
      net::local_connectors(connectors.empty() ? installed_connectors() : connectors);
  outside.endpoint = net::call_connector;
  return service::local_sinks(engine, std::move(outside), mode);
}

}  // namespace varve::cli
