#include "cli/client/client_command.h"
#include "cli/client/show.h"
#include "cli/values.h"

namespace varve::cli {
namespace {

class LogCommand final : public ClientCommand {
  Parameters own_parameters() override {
    return {database_argument(database_),
            {"--from", "T", "Begin with this transaction (1)", into(from_, parse_count)},
            flag("--follow", "Wait for more, until Ctrl-C", follow_)};
  }

  Status execute(const Session& session) override {
    return show_log(session, database_, from_, follow_);
  }

  std::string database_;
  T from_ = 1;
  bool follow_ = false;
};

class HistoryCommand final : public ClientCommand {
  Parameters own_parameters() override {
    return {database_argument(database_), entity_argument(entity_)};
  }

  Status execute(const Session& session) override {
    return show_history(session, database_, {.bytes = entity_, .origin = "entity"});
  }

  std::string database_;
  std::string entity_;
};

const Registration kLogCommand({"log", "Show transactions and their datoms, oldest first",
                                "varve log lakes --from 2 --format json", make<LogCommand>});
const Registration kHistoryCommand({"history",
                                    "Show each change to an entity: when, by whom, old and new",
                                    R"(varve history lakes '[:lake/name "Tarn"]')",
                                    make<HistoryCommand>});

}  // namespace
}  // namespace varve::cli
