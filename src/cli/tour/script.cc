#include "cli/tour/script.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <ranges>
#include <thread>
#include <tuple>

#include "cli/output/output.h"
#include "cli/text.h"
#include "cli/tour/lakes.h"

namespace varve::cli::tour {
namespace {

constexpr const char* kDepths = R"([:find ?name ?depth :order-by ?name
    :where [?l :lake/name ?name] [?l :lake/depth ?depth] [(> ?depth 10.0)]])";
constexpr const char* kExtremes = R"([:find ?name (count ?r) (min ?c) (max ?c) :order-by ?name
    :where [?r :reading/celsius ?c] [?r :reading/lake ?l] [?l :lake/name ?name]])";
constexpr const char* kDownstream = R"([:find ?name :in $ % :order-by ?name
    :where [?a :lake/name "Tarn"] (feeds ?a ?b) [?b :lake/name ?name]])";
constexpr const char* kFeedsRules = R"([[(feeds ?a ?b) [?a :lake/outflow ?b]]
      [(feeds ?a ?b) [?a :lake/outflow ?x] (feeds ?x ?b)]])";
constexpr const char* kSonar =
    R"([{:lake/name "Tarn" :lake/depth 14.1} {:db/id "datomic.tx" :db/doc "sonar survey"}])";
constexpr const char* kDredging =
    R"([{:lake/name "Mill Pool" :lake/depth 10.5} {:db/id "datomic.tx" :db/doc "dredged"}])";
constexpr const char* kTarn = R"([:lake/name "Tarn"])";
constexpr const char* kDepthsInSql = "SELECT name, depth FROM lake WHERE depth > 10 ORDER BY name";

constexpr std::string_view kStoryStyle = "1";
constexpr std::string_view kTypedStyle = "36";

Status write_styled(std::string_view style, const std::string& text) {
  const bool plain =
      !output_is_terminal() || !environment("NO_COLOR").empty() || environment("TERM") == "dumb";
  // Not with write_out, which would show the escapes. A failure shows in flush_out.
  if (!plain) static_cast<void>(std::fputs(fmt::format("\x1b[{}m", style).c_str(), stdout));
  VARVE_TRY(write_out(text));
  if (!plain) static_cast<void>(std::fputs("\x1b[m", stdout));
  VARVE_TRY(write_out("\n"));
  return flush_out();
}

std::string shell_word(std::string_view word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=:./,";
  if (word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return quoted + "'";
}

// Goes on in another line before a word that would not fit.
std::string as_typed(const Words& words) {
  constexpr std::size_t kWidth = 96;
  std::string line = "varve";
  for (const std::string& word : words) {
    const std::size_t column = line.size() - (line.rfind('\n') + 1);
    const std::string typed = shell_word(word);
    const std::size_t width =
        word.starts_with("--") ? 30 : std::min(typed.find('\n'), typed.size());
    line += (column + width > kWidth ? " \\\n    " : " ") + typed;
  }
  return line;
}

Status show_typed(const std::string& line) { return write_styled(kTypedStyle, "$ " + line); }

Status perform(Stage& stage, const Words& words, const std::string& input = {}) {
  const std::string source = input.empty() ? "" : "echo " + shell_word(input) + " |\n    ";
  VARVE_TRY(show_typed(source + as_typed(words)));
  VARVE_ASSIGN(const Printed printed, stage.run(words, input));
  return write_out(printed.all);
}

Result<Server> perform_serve(Stage& stage, Words words) {
  words.insert(words.end(), {"--listen", "127.0.0.1:0"});
  VARVE_TRY(show_typed(as_typed(words) + " &"));
  VARVE_ASSIGN(Server server, stage.serve(std::move(words)));
  VARVE_TRY(write_out("listening on " + server.address + '\n'));
  return server;
}

Status perform_sql() {
  VARVE_TRY(show_typed("sqlite3 copy.db " + shell_word(kDepthsInSql)));
  VARVE_ASSIGN(const std::string rows, ask_copy(kDepthsInSql));
  return write_out(rows);
}

Status put_file(const std::string& name, const std::string& text) {
  if (!(std::ofstream(name) << text << std::flush)) return fail(Code::kIo, "cannot write it", name);
  VARVE_TRY(show_typed("head -3 " + name));
  std::size_t end = 0;
  for (int line = 0; line < 3; ++line) end = text.find('\n', end) + 1;
  return write_out(std::string_view(text).substr(0, end));
}

Result<std::string> current_basis(Stage& stage) {
  VARVE_ASSIGN(const Printed stats, stage.run({"db", "stats", "lakes", "--format", "json"}));
  constexpr std::string_view kKey = R"("basis_t":)";
  const std::size_t at = stats.data.find(kKey) + kKey.size();
  return stats.data.substr(at, stats.data.find_first_of(",}", at) - at);
}

Status show_loading(Stage& stage) {
  VARVE_TRY(narrate("Load. Files become tables, with types, keys and references."));
  VARVE_TRY(put_file("lake.csv", lakes_csv()));
  VARVE_TRY(put_file("reading.csv", readings_csv()));
  return perform(stage, {"import", "lakes", "lake.csv", "reading.csv", "--key", "lake.name",
                         "--ref", "lake.outflow=lake", "--ref", "reading.lake=lake", "--type",
                         "lake.depth=double", "--type", "reading.celsius=double"});
}

Status show_queries(Stage& stage) {
  VARVE_TRY(narrate("Query, in Datalog. How cold and how warm does each lake get?"));
  VARVE_TRY(perform(stage, {"query", "lakes", kExtremes}));
  VARVE_TRY(narrate("Rules can recurse. Where does Tarn's water go?"));
  return perform(stage, {"query", "lakes", kDownstream, kFeedsRules});
}

Status show_the_past(Stage& stage) {
  VARVE_ASSIGN(const std::string before, current_basis(stage));
  VARVE_TRY(narrate("A transaction corrects a depth, and says where that came from."));
  VARVE_TRY(perform(stage, {"transact", "lakes", "-"}, kSonar));
  VARVE_TRY(perform(stage, {"query", "lakes", kDepths}));
  VARVE_TRY(narrate("Travel in time. Nothing was overwritten: any query runs on any past moment."));
  VARVE_TRY(perform(stage, {"query", "lakes", kDepths, "--as-of", before}));
  VARVE_TRY(narrate("So everything has an audit trail, and a fork can start from the past."));
  VARVE_TRY(perform(stage, {"history", "lakes", kTarn}));
  return perform(stage, {"db", "fork", "lakes", "trial", "--as-of", before});
}

Status show_followers(Stage& stage, const Sites& sites) {
  const Words await_sink{"sink", "wait", "lakes", "copy"};
  const Words await_west{"dup", "wait", "lakes", "west"};
  VARVE_TRY(narrate("Follow. A sink keeps a SQLite or PostgreSQL copy current, exactly once."));
  VARVE_TRY(perform(stage, {"sink", "add", "lakes", "copy", "sqlite:copy.db"}));
  VARVE_TRY(perform(stage, await_sink));
  VARVE_TRY(perform_sql());
  VARVE_TRY(narrate("A duplication does that for another cluster, with the whole history."));
  VARVE_TRY(perform(stage, {"dup", "add", "lakes", "west"}));
  VARVE_TRY(perform(stage, await_west));
  VARVE_TRY(narrate("Mill Pool is dredged. Watch that one write reach both."));
  VARVE_TRY(perform(stage, {"transact", "lakes", "-"}, kDredging));
  VARVE_TRY(perform(stage, await_sink));
  VARVE_TRY(perform_sql());
  VARVE_TRY(perform(stage, await_west));
  return perform(stage, {"query", "lakes", kDepths, "--server", sites.west.address});
}

}  // namespace

Status narrate(std::string_view story) {
  // Time to read the step before.
  if (output_is_terminal()) std::this_thread::sleep_for(std::chrono::milliseconds(1500));
  VARVE_TRY(write_out("\n"));
  for (const auto line : std::views::split(story, '\n')) {
    VARVE_TRY(write_styled(kStoryStyle, "# " + std::string(line.begin(), line.end())));
  }
  return {};
}

Result<std::string> ask_copy(const std::string& sql) {
  const auto add_row = [](void* rows, int count, char** cells, char** /*names*/) {
    for (int i = 0; i < count; ++i) {
      *static_cast<std::string*>(rows) +=
          fmt::format("{}{}", cells[i] == nullptr ? "" : cells[i], i + 1 < count ? '|' : '\n');
    }
    return SQLITE_OK;
  };
  constexpr int kBusyMillis = 10'000;
  std::string rows;
  sqlite3* file = nullptr;
  const bool done = sqlite3_open_v2("copy.db", &file, SQLITE_OPEN_READONLY, nullptr) == SQLITE_OK &&
                    sqlite3_busy_timeout(file, kBusyMillis) == SQLITE_OK &&
                    sqlite3_exec(file, sql.c_str(), add_row, &rows, nullptr) == SQLITE_OK;
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> closer(file, sqlite3_close);
  if (!done) return fail(Code::kIo, sqlite3_errmsg(file), "copy.db");
  return rows;
}

Result<Sites> open_sites(Stage& stage, const std::string& folder) {
  Sites sites;
  VARVE_TRY(
      narrate("A tour of Varve. It all runs for real, in a temporary folder and on free ports.\n"
              "First two servers, as if at two sites. Each is a cluster of one."));
  VARVE_ASSIGN(sites.west,
               perform_serve(stage, {"serve", "--data", "west", "--cluster-name", "west"}));
  VARVE_ASSIGN(sites.east,
               perform_serve(stage, {"serve", "--data", folder, "--cluster-name", "east",
                                     "--remote", "west=" + sites.west.address}));
  VARVE_TRY(show_typed("export VARVE_SERVER=" + sites.east.address));
  return sites;
}

Status show_product(Stage& stage, const Sites& sites) {
  VARVE_TRY(show_loading(stage));
  VARVE_TRY(show_queries(stage));
  VARVE_TRY(show_the_past(stage));
  return show_followers(stage, sites);
}

void forget_followers(Stage& stage) {
  // A tour that was cut short may have added neither.
  std::ignore = stage.run({"sink", "remove", "lakes", "copy"});
  std::ignore = stage.run({"dup", "remove", "lakes", "west"});
}

}  // namespace varve::cli::tour
