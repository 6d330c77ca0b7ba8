#include "service/host.h"

#include "service/admin.h"
#include "service/cluster_admin.h"
#include "service/router.h"

namespace varve::service {

Status sync(const Host& host, const Cancellation& stop) {
  return host.router == nullptr ? Status() : host.router->sync(stop);
}

ServerStatus server_status(const Host& host) {
  ServerStatus status = server_status(host.engine);
  if (host.router == nullptr) return status;
  const cluster::Standing standing = host.router->member().standing();
  status.role = role_name(standing.role);
  status.epoch = standing.epoch;
  if (standing.has_leader && standing.lease) {
    status.leader = standing.lease->endpoint;
    status.lease_expiry = standing.lease->renewed_at + standing.lease->duration;
  }
  if (!standing.trouble.empty()) status.trouble = standing.trouble;
  if (status.trouble.empty() && host.admin != nullptr) {
    status.trouble = host.admin->contact_trouble();
  }
  status.leaving = host.router->leaving().cancelled();
  return status;
}

}  // namespace varve::service
