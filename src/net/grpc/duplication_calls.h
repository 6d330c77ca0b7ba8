#pragma once

#include <map>
#include <memory>
#include <string>

#include "duplication/remotes.h"
#include "net/grpc/client.h"
#include "net/grpc/method.h"
#include "service/duplications.h"

// Both ends of varve.v1.Duplications and varve.v1.Shipping.
namespace varve::net {

// `duplications` must outlive the methods.
void add_duplications(Methods& methods, service::LocalDuplications& duplications);

std::unique_ptr<service::Duplications> remote_duplications(RemoteOptions options);

// Each cluster's name, and how to call its servers.
using RemoteClusterMap = std::map<std::string, RemoteOptions>;
std::unique_ptr<duplication::Remotes> remote_clusters(RemoteClusterMap clusters);

}  // namespace varve::net
