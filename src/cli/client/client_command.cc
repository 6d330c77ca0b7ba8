#include "cli/client/client_command.h"

#include <algorithm>

#include "cli/options/server_options.h"
#include "cli/options/settings.h"
#include "cli/values.h"
#include "engine/engine.h"
#include "service/local.h"
#include "service/options.h"

namespace varve::cli {

Parameters ClientCommand::parameters() {
  Parameters all = own_parameters();
  append(all, server_parameters(remote_), "Options");
  all.push_back(
      flag("--sync", "In a cluster, read every write that any server has answered", remote_.sync));
  all.push_back({"--data", "DIR", "Open this folder instead of calling a server", into(folder_)});
  // A command may have formats of its own.
  const Parameter format = format_option(format_);
  if (std::ranges::count(all, format.name, &Parameter::name) == 0) all.push_back(format);

  Parameters settings = engine_parameters(options_);
  for (Parameter& setting : settings) {
    // This one also bounds what the client reads.
    if (setting.name != "--max-transaction-bytes") note_use(setting, folder_only_option_);
  }
  append(all, std::move(settings), "Settings, with --data");
  return all;
}

Status ClientCommand::validate() const {
  if (!folder_.empty() && !remote_.addresses.empty()) {
    return fail(Code::kInvalid, "--data and --server do not go together", {}, "give one of them");
  }
  if (folder_.empty() && !folder_only_option_.empty()) {
    return fail(Code::kInvalid, "a server has its own settings", std::string(folder_only_option_),
                "give this to `varve serve`, or use --data");
  }
  return {};
}

Status ClientCommand::run() {
  VARVE_TRY(prepare(options_));
  if (folder_.empty()) {
    VARVE_ASSIGN(net::RemoteOptions remote, with_default_servers(remote_));
    remote.sync = remote.sync || needs_sync();
    return execute({*net::remote_service(remote), format_, options_.limits, nullptr, &remote});
  }
  VARVE_ASSIGN(const auto engine, engine::Engine::open(folder_, service::for_writing(options_)));
  VARVE_TRY(execute({*service::local_service(*engine), format_, options_.limits, engine.get()}));
  return engine->close();
}

Parameters DatabaseCommand::own_parameters() {
  Parameters all{database_argument(database_)};
  append(all, more_parameters(), "Options");
  return all;
}

Parameter database_argument(std::string& target) {
  return argument("DB", "The database's name", target);
}

Parameter entity_argument(std::string& target) {
  return argument("ENTITY", "An id, an ident or a lookup ref", target);
}

Parameter as_of_option(std::optional<service::Moment>& target) {
  return {"--as-of", "T|TIME", "As it was after this transaction, or at this time",
          into(target, parse_moment)};
}

}  // namespace varve::cli
