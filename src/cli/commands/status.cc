#include "cli/client/client_command.h"

namespace varve::cli {
namespace {

class StatusCommand final : public ClientCommand {
  Status execute(const Session& session) override {
    VARVE_ASSIGN(const service::ServerStatus status, session.service.status());
    return print_record(session.format, {{"role", edn::Form::string(status.role)},
                                         {"version", edn::Form::string(status.version)},
                                         {"leader", text_or_nil(status.leader)},
                                         {"epoch", count_form(status.epoch)},
                                         {"databases", count_form(status.databases)},
                                         {"transactions", count_form(status.transactions)},
                                         {"refusals", count_form(status.refusals)},
                                         {"queued_writes", count_form(status.queued_writes)},
                                         {"cached_bytes", count_form(status.cached_bytes)},
                                         {"trouble", text_or_nil(status.trouble)}});
  }
};

const Registration kStatusCommand({"status", "Show a server's role, counters and any trouble",
                                   "varve status --format json", make<StatusCommand>});

}  // namespace
}  // namespace varve::cli
