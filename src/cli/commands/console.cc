#include "cli/client/console.h"

#include <unistd.h>

#include "cli/client/client_command.h"
#include "cli/client/line_editor.h"
#include "cli/input/input.h"
#include "cli/interrupt.h"
#include "cli/output/output.h"
#include "cli/text.h"

namespace varve::cli {
namespace {

std::string history_path() {
  if (std::string path = environment("VARVE_HISTORY"); !path.empty()) return path;
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.varve_history";
}

Status converse(Console& console) {
  LineEditor editor(history_path(), [&] { return console.vocabulary(); });
  tell("Enter a query, a transaction or :help. Tab completes, and Ctrl-D leaves.");
  std::string entry;
  while (!console.has_quit() && !Interrupt::terminated()) {
    const auto line = editor.read(console.prompt());
    if (line && !*line) return console.finish();
    if (line) {
      entry += **line;
      if (const Status status = console.feed(**line); !status) complain(status.error());
      if (console.in_statement()) continue;
    }
    entry.erase(entry.find_last_not_of(" \n") + 1);
    if (!entry.empty()) editor.remember(std::exchange(entry, {}));
    console.restart();
  }
  return {};
}

// As at a terminal, a statement that fails does not stop the next. Only the exit status differs.
Status run_script(Console& console) {
  bool failed = false;
  std::string line;
  const auto feed_line = [&]() -> Status {
    const Status status = console.feed(std::exchange(line, {}));
    if (!status && status.error().code == Code::kCancelled) return status;
    if (!status) complain(status.error());
    failed = failed || !status;
    return console.has_quit() ? fail(Code::kCancelled, {}) : Status();
  };
  const auto take = [&](const Chunk& chunk) -> Status {
    for (const char c : chunk.text) {
      line += c;
      if (c == '\n') VARVE_TRY(feed_line());
    }
    if (line.size() <= kGiB) return {};
    return fail(Code::kLimit, "a line is longer than 1 GiB", file_label("-"));
  };
  Status status = stream_text("-", take, Cancellation());
  line += '\n';
  if (status) status = feed_line();
  if (status) status = console.finish();
  if (!status && !console.has_quit()) return status;
  return failed ? fail(Code::kInvalid, {}) : Status();
}

class ConsoleCommand final : public ClientCommand {
  Parameters own_parameters() override { return {database_argument(database_)}; }

  Status execute(const Session& session) override {
    // Fails now, and not at the first statement, if there is no such database.
    VARVE_TRY(session.service.explain({{{database_}}, {"[:find ?e :where [?e :db/ident]]"}}));
    const bool terminal = isatty(STDIN_FILENO) != 0;
    Console console(session, database_, terminal ? "input" : file_label("-"));
    return terminal ? converse(console) : run_script(console);
  }

  std::string database_;
};

const Registration kConsoleCommand({"console", "Query and transact interactively",
                                    "varve console lakes", make<ConsoleCommand>});

}  // namespace
}  // namespace varve::cli
