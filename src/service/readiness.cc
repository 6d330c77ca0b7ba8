#include "service/readiness.h"

#include "service/cluster_admin.h"
#include "service/router.h"

namespace varve::service {

Readiness readiness(const Host& host, bool draining, bool must_lead) {
  const cluster::Standing standing =
      host.router != nullptr
          ? host.router->member().standing()
          : cluster::Standing{.role = cluster::Role::kLeader, .has_leader = true};
  Readiness readiness{role_name(standing.role)};
  if (draining) {
    readiness.reason = "draining";
  } else if (!standing.has_leader) {
    readiness.reason = "no_leader";
  } else if (!standing.trouble.empty() ||
             (host.admin != nullptr && !host.admin->contact_trouble().empty())) {
    readiness.reason = "trouble";
  } else if (must_lead && standing.role != cluster::Role::kLeader) {
    readiness.reason = "not_leader";
  }
  return readiness;
}

}  // namespace varve::service
