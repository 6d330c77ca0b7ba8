#pragma once

#include <string>

#include "cli/client/client_command.h"
#include "service/service.h"

// The reads that both a command and the console offer. Each prints its result, and stops at Ctrl-C.
namespace varve::cli {

Status show_query(const Session& session, const service::Query& query);
Status show_plan(const Session& session, const service::Query& query);
Status show_pull(const Session& session, const service::View& view, const service::Source& pattern,
                 const service::Source& entity);
Status show_log(const Session& session, const std::string& database, T from, bool follow);
Status show_history(const Session& session, const std::string& database,
                    const service::Source& entity);
Status show_stats(const Session& session, const service::View& view);

}  // namespace varve::cli
