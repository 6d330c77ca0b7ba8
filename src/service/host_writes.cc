#include "service/host_writes.h"

#include "service/admin.h"
#include "service/reading.h"
#include "service/router.h"
#include "service/writes.h"

namespace varve::service {
namespace {

// It is never repeated when in doubt: another client may have undone it meanwhile.
Result<bool> change_catalog(const Host& host, const std::function<Result<bool>()>& here,
                            const std::function<Relayed<bool>(const Leader&)>& there,
                            const Cancellation& stop) {
  if (host.router == nullptr) return here();
  bool changed = false;
  const auto keep = [&](Result<bool> outcome) -> Status {
    VARVE_ASSIGN(changed, std::move(outcome));
    return {};
  };
  const Router::Errand errand = {[&] { return keep(here()); },
                                 [&](const Leader& leader) {
                                   Relayed<bool> relayed = there(leader);
                                   return Relayed<void>{keep(relayed.result), relayed.mark};
                                 },
                                 [](const Error& error) { return error.code == Code::kNoLeader; }};
  VARVE_TRY(host.router->run(errand, stop));
  return changed;
}

}  // namespace

Result<Commit> commit_write(const Host& host, Write write) {
  std::vector<Write> writes;
  writes.push_back(std::move(write));
  if (host.router == nullptr) return to_outcome(std::move(transact(host.engine, writes).front()));
  Delivery delivery(std::move(writes));
  host.router->deliver(delivery);
  return std::move(std::move(delivery).finish().front());
}

Result<Commit> commit_write(const Host& host, Write write,
                            const std::function<Status(const Db&, Write&)>& fill,
                            const Cancellation& stop) {
  const bool lags = may_lag(host);
  VARVE_ASSIGN(engine::SnapshotPtr snapshot, fresh_snapshot(host, write.database, {}, stop));
  Status filled = fill(snapshot->db, write);
  if (!filled && lags) {
    VARVE_ASSIGN(snapshot, fresh_snapshot(host, write.database, {.sync = true}, stop));
    filled = fill(snapshot->db, write);
  }
  VARVE_TRY(std::move(filled));
  return commit_write(host, std::move(write));
}

Result<bool> create_database(const Host& host, const std::string& name, const Source& schema,
                             const std::string& author, const Cancellation& stop) {
  const auto here = [&] { return create_database(host.engine, name, schema); };
  const auto there = [&](const Leader& leader) {
    return host.router->calls().create_database(leader, name, schema, author);
  };
  return change_catalog(host, here, there, stop);
}

Result<bool> delete_database(const Host& host, const std::string& name, const std::string& author,
                             const Cancellation& stop) {
  const auto here = [&] { return host.engine.delete_database(name); };
  const auto there = [&](const Leader& leader) {
    return host.router->calls().delete_database(leader, name, author);
  };
  return change_catalog(host, here, there, stop);
}

}  // namespace varve::service
