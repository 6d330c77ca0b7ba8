#pragma once

#include "engine/engine.h"
#include "net/grpc/method.h"
#include "service/host.h"

// Each adds the methods of some services of proto/, which keep a reference to its last argument.
namespace varve::net {

void add_corium_catalog(Methods& methods, engine::Engine& engine);
// Transactor, and the two methods that PeerServer shares with it.
void add_corium_transactor(Methods& methods, const service::Host& host);
void add_corium_peer_server(Methods& methods, engine::Engine& engine);
void add_varve(Methods& methods, const service::Host& host);
void add_cluster(Methods& methods, const service::Host& host);
void add_varve_tables(Methods& methods, engine::Engine& engine);
void add_health_and_reflection(Methods& methods, const Cancellation& draining);

// varve.v1.Varve/Transact.
std::unique_ptr<Session> open_transact_stream(const service::Host& host,
                                              const service::Caller& caller, Spawn spawn);

}  // namespace varve::net
