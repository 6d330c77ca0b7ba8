#include "cli/tour/console.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <optional>

#include "cli/output/output.h"
#include "cli/text.h"
#include "cli/tour/lakes.h"

namespace varve::cli::tour {
namespace {

constexpr Millis kTrickleInterval = 700;

bool has_audience() { return output_is_terminal() && tcgetpgrp(STDIN_FILENO) == getpgrp(); }

// Empty where no window can be opened.
std::string browser_program() {
  if (std::string chosen = environment("BROWSER"); !chosen.empty()) return chosen;
  return environment("DISPLAY").empty() && environment("WAYLAND_DISPLAY").empty() ? "" : "xdg-open";
}

// In a session of its own, since the browser should outlive the tour.
bool open_in_browser(std::string program, std::string url) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  posix_spawn_file_actions_addchdir_np(&actions, "/");
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const std::array<char*, 3> arguments{program.data(), url.data(), nullptr};
  const int error =
      posix_spawnp(nullptr, program.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0;
}

// Commits a few days' readings at a time, in waves, until a line is typed.
class Trickle {
 public:
  Trickle(Stage& stage, const Sites& sites) : stage_(stage), sites_(sites) {}

  // The line; empty at the end of the input.
  Result<std::string> until_line(bool show_counts) {
    for (bool typed = false; !typed;) {
      VARVE_TRY(commit_some());
      if (show_counts) VARVE_TRY(count_readings());
      VARVE_ASSIGN(typed, stage_.wait(kTrickleInterval, STDIN_FILENO));
    }
    std::array<char, 256> line{};
    const ssize_t size = read(STDIN_FILENO, line.data(), line.size());
    return std::string(line.data(), size < 0 ? 0 : static_cast<std::size_t>(size));
  }

 private:
  Status commit_some() {
    std::string transactions;
    for (long n = std::lround(3.5 + 2.5 * std::sin(++round_ / 5.0)); n > 0; --n) {
      transactions += later_readings(day_++);
    }
    VARVE_TRY(stage_.run({"transact", "lakes", "-"}, transactions));
    return {};
  }

  Result<std::string> count_at(const Server& server) {
    VARVE_ASSIGN(Printed printed,
                 stage_.run({"query", "lakes", "[:find (count ?r) . :where [?r :reading/id]]",
                             "--format", "json", "--server", server.address}));
    return std::move(printed.data);
  }

  Status count_readings() {
    VARVE_ASSIGN(const std::string east, count_at(sites_.east));
    VARVE_ASSIGN(const std::string copy, ask_copy("SELECT count(*) FROM reading"));
    VARVE_ASSIGN(const std::string west, count_at(sites_.west));
    std::string line =
        fmt::format("\rreadings: {} on east, {} in SQLite, {} on west ", east, copy, west);
    std::erase(line, '\n');
    // Not with write_out, which would show the return. A failure shows in flush_out.
    static_cast<void>(std::fputs(line.c_str(), stdout));
    return flush_out();
  }

  Stage& stage_;
  const Sites& sites_;
  std::size_t day_ = 0;
  int round_ = 0;
};

Status serve_audience(Stage& stage, const Sites& sites, const std::string& url) {
  Trickle trickle(stage, sites);
  tcflush(STDIN_FILENO, TCIFLUSH);  // an impatient Enter is no answer
  if (const std::string browser = browser_program(); !browser.empty()) {
    VARVE_TRY(write_out("Open it in your browser? [Y/n] "));
    VARVE_TRY(flush_out());
    VARVE_ASSIGN(const std::string answer, trickle.until_line(false));
    if (answer.empty()) return {};
    if (!lower_case(answer).starts_with('n') && !open_in_browser(browser, url)) {
      tell("cannot start " + browser + "; open the address yourself");
    }
  }
  VARVE_TRY(narrate("New readings keep arriving. Press Enter to end the tour."));
  VARVE_TRY(trickle.until_line(true));
  return {};
}

}  // namespace

Status show_console(Stage& stage, const Sites& sites) {
  const std::string url = "http://" + sites.east.http + "/";
  VARVE_TRY(
      narrate("The server has a web console: queries with a time slider, each entity's\n"
              "history, the schema, and a live picture of the data's flow."));
  VARVE_TRY(write_out(url + '\n'));
  if (!has_audience()) return narrate("On a terminal, the tour stays here for you to open it.");
  const Status status = serve_audience(stage, sites, url);
  return status || status.error().code != Code::kCancelled ? status : write_out("\n");
}

}  // namespace varve::cli::tour
