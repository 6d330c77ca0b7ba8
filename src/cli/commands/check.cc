#include "engine/check.h"

#include "cli/command.h"
#include "cli/options/settings.h"
#include "cli/output/output.h"
#include "cli/output/printer.h"
#include "cli/text.h"

namespace varve::cli {
namespace {

class CheckCommand final : public Command {
 public:
  Parameters parameters() override {
    Parameters all{{"--data", "DIR", "The folder, which no server may be using", into(folder_)},
                   flag("--repair", "First rebuild damaged indexes from the log", repair_),
                   format_option(format_)};
    append(all, engine_parameters(options_), "Settings");
    return all;
  }

  [[nodiscard]] Status validate() const override {
    if (!folder_.empty()) return {};
    return fail(Code::kInvalid, "check reads a folder, not a server", {},
                "name it with --data DIR");
  }

  Status run() override {
    if (repair_) {
      VARVE_ASSIGN(const std::uint64_t rebuilt, engine::repair(folder_, options_));
      tell("rebuilt the indexes of " + counted(rebuilt, "database"));
    }
    VARVE_ASSIGN(const engine::CheckReport report, engine::check(folder_, options_));
    std::vector<edn::Form> problems;
    for (const Error& problem : report.problems) {
      complain(problem);
      problems.push_back(edn::Form::string(problem.message()));
    }
    VARVE_TRY(print_record(format_, {{"ok", edn::Form::boolean(problems.empty())},
                                     {"databases", count_form(report.databases)},
                                     {"transactions", count_form(report.transactions)},
                                     {"datoms", count_form(report.datoms)},
                                     {"blobs", count_form(report.blobs)},
                                     {"problems", nests(format_) ? edn::Form::vector(problems)
                                                                 : count_form(problems.size())}}));
    if (problems.empty()) return {};
    return fail(Code::kDamaged, "found " + counted(problems.size(), "problem"), folder_,
                repair_
                    ? "restore from a backup"
                    : "--repair rebuilds damaged .run files; for others, restore from a backup");
  }

 private:
  std::string folder_;
  bool repair_ = false;
  Format format_ = Format::kTable;
  engine::Options options_;
};

const Registration kCheckCommand({"check", "Verify every checksum, and the indexes against the log",
                                  "varve check --data varve-data", make<CheckCommand>});

}  // namespace
}  // namespace varve::cli
