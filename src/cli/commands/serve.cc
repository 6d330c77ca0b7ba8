#include "base/logging.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "cli/values.h"
#include "engine/engine.h"
#include "net/grpc/server.h"

namespace varve::cli {
namespace {

class ServeCommand final : public Command {
 public:
  Parameters parameters() override {
    Parameters all = settings();
    // First, so that the other options override the file.
    all.insert(
        all.begin(),
        {"--config", "FILE", "TOML, whose keys are these options' names; options win",
         [this](std::string_view path) { return apply_config(std::string(path), settings()); }});
    return all;
  }

  [[nodiscard]] Status validate() const override {
    if (insecure_ || listen_.is_loopback()) return {};
    return fail(Code::kInvalid,
                "anyone who can reach " + listen_.text() + " could read and delete every database",
                "--listen", "use a loopback address, or accept that with --insecure");
  }

  Status run() override {
    set_log_level(Severity::kInfo);
    const Interrupt interrupt;
    VARVE_ASSIGN(const auto engine, engine::Engine::open(folder_, options_));
    VARVE_ASSIGN(auto server, net::serve_grpc(*engine, listen_.text()));
    tell("listening on " + server->address());
    interrupt.wait();
    server.reset();
    VARVE_TRY(engine->close());
    tell("stopped");
    return {};
  }

 private:
  Parameters settings() {
    Parameters all{
        {"--data", "DIR", "The folder, created if need be (varve-data)", into(folder_)},
        {"--listen", "HOST:PORT", "Port 0 picks a free one (127.0.0.1:4334)",
         into(listen_, parse_address)},
        flag("--insecure", "Listen beyond loopback, with no authentication or TLS", insecure_)};
    append(all, engine_parameters(options_), "Settings");
    return all;
  }

  std::string folder_ = "varve-data";
  Address listen_;
  bool insecure_ = false;
  engine::Options options_;
};

const Registration kServeCommand({"serve", "Serve a folder's databases, until SIGINT or SIGTERM",
                                  "varve serve --data /var/lib/varve --cache 4GiB",
                                  make<ServeCommand>});

}  // namespace
}  // namespace varve::cli
