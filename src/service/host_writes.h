#pragma once

#include <functional>
#include <string>

#include "service/host.h"

// Changes on any server. One that does not lead has the leader make them, and then shows them.
// `author` is the name of the caller's token.
namespace varve::service {

Result<Commit> commit_write(const Host& host, Write write);

// The same, once `fill` has given the write its forms or rows from the database's schema. If it
// fails on a server whose schema may be behind, it is called again when that has caught up.
Result<Commit> commit_write(const Host& host, Write write,
                            const std::function<Status(const Db&, Write&)>& fill,
                            const Cancellation& stop);

// As in Service.
Result<bool> create_database(const Host& host, const std::string& name, const Source& schema,
                             const std::string& author, const Cancellation& stop);
Result<bool> delete_database(const Host& host, const std::string& name, const std::string& author,
                             const Cancellation& stop);

}  // namespace varve::service
