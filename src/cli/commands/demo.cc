#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/text.h"
#include "cli/tour/console.h"
#include "cli/tour/script.h"
#include "cli/tour/stage.h"

namespace varve::cli {
namespace {

Status show_tour(tour::Stage& stage, const std::string& kept) {
  VARVE_ASSIGN(const tour::Sites sites, tour::open_sites(stage, kept.empty() ? "east" : kept));
  Status status = tour::show_product(stage, sites);
  if (status) status = tour::show_console(stage, sites);
  stage.ignore_interrupt();
  if (!kept.empty()) tour::forget_followers(stage);
  return status;
}

// Its servers have ended when this returns.
Status run_tour(const Interrupt& interrupt, const std::string& kept) {
  tour::Stage stage(interrupt);
  const Status shown = show_tour(stage, kept);
  stage.ignore_interrupt();
  const Status stopped = stage.stop_servers();
  return shown ? stopped : shown;
}

class DemoCommand final : public Command {
 public:
  Parameters parameters() override {
    return {{"--data", "DIR", "Keep the tour's databases in this new folder", into(folder_)}};
  }

  Status run() override {
    namespace fs = std::filesystem;
    std::error_code error;
    const std::string kept = folder_.empty() ? "" : fs::absolute(folder_, error).string();
    if (!kept.empty() && fs::exists(kept, error) && !fs::is_empty(kept, error)) {
      return fail(Code::kInvalid, "the folder is not empty", folder_, "give the tour a new one");
    }

    const Interrupt interrupt;
    // Closing the terminal cleans up too. It may send more than one, and two would kill.
    static_cast<void>(std::signal(SIGHUP, [](int) {
      static_cast<void>(std::signal(SIGHUP, SIG_IGN));
      static_cast<void>(std::raise(SIGTERM));
    }));
    const fs::path temporary = fs::temp_directory_path(error);
    std::string scratch = error ? fs::path() : fs::absolute(temporary / "varve-demo-XXXXXX", error);
    if (error || mkdtemp(scratch.data()) == nullptr || chdir(scratch.c_str()) != 0) {
      return fail(Code::kIo, "cannot make a temporary folder", {}, "set TMPDIR to a writable one");
    }
    const Status status = run_tour(interrupt, kept);
    fs::remove_all(scratch, error);
    VARVE_TRY(status);
    return tour::narrate(kept.empty() ? "To keep the data and go on from here:\n"
                                        "  varve demo --data tour && varve serve --data tour"
                                      : "To go on from here: varve serve, with the same --data");
  }

 private:
  std::string folder_;
};

const Registration kDemoCommand({"demo", "Take a guided tour on example data, with real servers",
                                 "varve demo --data tour", make<DemoCommand>});

}  // namespace
}  // namespace varve::cli
