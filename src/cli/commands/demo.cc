#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/program.h"

namespace varve::cli {
namespace {

constexpr std::string_view kDemoSchema =
    R"([{:db/ident :lake/name :db/valueType :db.type/string :db/unique :db.unique/identity}
 {:db/ident :lake/depth :db/valueType :db.type/double}
 {:db/ident :lake/outflow :db/valueType :db.type/ref}
 {:db/ident :audit/by :db/valueType :db.type/string}]
)";
constexpr std::string_view kDemoSurvey =
    R"([{:db/id "datomic.tx" :audit/by "spring survey"}
 {:lake/name "Tarn" :lake/depth 12.5 :lake/outflow "mere"}
 {:db/id "mere" :lake/name "Long Mere" :lake/depth 31.0 :lake/outflow "pool"}
 {:db/id "pool" :lake/name "Mill Pool" :lake/depth 4.2}]
)";
constexpr std::string_view kDemoSonar =
    R"([{:db/id "datomic.tx" :audit/by "sonar"}
 {:lake/name "Tarn" :lake/depth 14.1}]
)";
constexpr const char* kDepths =
    "[:find ?name ?depth :where [?l :lake/name ?name] [?l :lake/depth ?depth] :order-by ?name]";
constexpr const char* kDownstream = R"([:find ?name :in $ % ?from
    :where [?a :lake/name ?from] (feeds ?a ?b) [?b :lake/name ?name] :order-by ?name])";
constexpr const char* kFeedsRules = R"([[(feeds ?a ?b) [?a :lake/outflow ?b]]
    [(feeds ?a ?b) [?a :lake/outflow ?x] (feeds ?x ?b)]])";
constexpr const char* kTarn = R"([:lake/name "Tarn"])";

struct TourStep {
  std::string_view story;
  std::vector<std::string> words;
  std::string_view input;  // of the file that the last word names
};

std::vector<TourStep> tour() {
  return {
      {"A schema names the attributes.",
       {"db", "create", "lakes", "--schema", "schema.edn"},
       kDemoSchema},
      {"A transaction adds facts, and can say who made it.",
       {"transact", "lakes", "survey.edn"},
       kDemoSurvey},
      {"A better measurement replaces the depth. The unique name finds the lake.",
       {"transact", "lakes", "sonar.edn"},
       kDemoSonar},
      {"Queries are Datalog.", {"query", "lakes", kDepths}},
      {"Nothing was overwritten: the same query runs on any past transaction, or time.",
       {"query", "lakes", kDepths, "--as-of", "1"}},
      {"So every entity has an audit trail.", {"history", "lakes", kTarn}},
      {"Rules can recurse. Where does Tarn's water go?",
       {"query", "lakes", kDownstream, kFeedsRules, "\"Tarn\""}},
      {"Pull follows references, and gives a document.",
       {"pull", "lakes", "[:lake/name {:lake/outflow ...}]", kTarn, "--format", "json"}},
      {"A fork is a database of its own that starts from any point in the past.",
       {"db", "fork", "lakes", "trial", "--as-of", "1"}},
      {"Each of these commands opened the folder afresh. This one verifies it.", {"check"}},
  };
}

// The tour's own words hold no single quote.
std::string as_typed(const std::vector<std::string>& words) {
  std::string line = "$ varve";
  for (const std::string& word : words) {
    line += word.find_first_of("[\"") == std::string::npos ? ' ' + word : " '" + word + "'";
  }
  return line + '\n';
}

Status run_step(TourStep step, const std::filesystem::path& scratch, const std::string& folder) {
  std::string text = fmt::format("\n# {}\n", step.story);
  if (!step.input.empty()) text += fmt::format("$ cat {}\n{}", step.words.back(), step.input);
  VARVE_TRY(write_out(text + as_typed(step.words)));
  if (!step.input.empty()) {
    const std::string& path = step.words.back() = scratch / step.words.back();
    if (!(std::ofstream(path) << step.input << std::flush)) {
      return fail(Code::kIo, "cannot write it", path);
    }
  }
  step.words.push_back("--data=" + folder);
  return run_command(std::move(step.words));
}

class DemoCommand final : public Command {
 public:
  Parameters parameters() override {
    return {{"--data", "DIR", "Keep the tour's databases in this folder", into(folder_)}};
  }

  Status run() override {
    std::error_code error;
    std::string scratch = std::filesystem::temp_directory_path(error) / "varve-demo-XXXXXX";
    if (error || mkdtemp(scratch.data()) == nullptr) {
      return fail(Code::kIo, "cannot make a temporary folder", {}, "set TMPDIR to a writable one");
    }
    const Status status = run_tour(scratch);
    std::filesystem::remove_all(scratch, error);
    return status;
  }

 private:
  [[nodiscard]] Status run_tour(const std::string& scratch) const {
    const bool kept = !folder_.empty();
    const std::string folder = kept ? folder_ : scratch + "/data";
    VARVE_TRY(write_out(fmt::format(
        "# A tour of Varve. No server runs: each command below also gets --data and {} folder.\n",
        kept ? "your" : "a temporary")));
    for (TourStep& step : tour()) VARVE_TRY(run_step(std::move(step), scratch, folder));
    return write_out(kept ? "\n# To go on from here: varve console lakes, with the same --data\n"
                          : "\n# To keep this data and go on from here:\n"
                            "#   varve demo --data tour && varve console lakes --data tour\n");
  }

  std::string folder_;
};

const Registration kDemoCommand({"demo", "Take a short guided tour on example data",
                                 "varve demo --data tour", make<DemoCommand>});

}  // namespace
}  // namespace varve::cli
