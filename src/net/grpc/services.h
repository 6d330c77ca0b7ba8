#pragma once

#include "engine/engine.h"
#include "net/grpc/method.h"

// Each adds the methods of some services of proto/, which keep a reference to `engine`.
namespace varve::net {

void add_corium_catalog(Methods& methods, engine::Engine& engine);
// Transactor, and the two methods that PeerServer shares with it.
void add_corium_transactor(Methods& methods, engine::Engine& engine);
void add_corium_peer_server(Methods& methods, engine::Engine& engine);
void add_varve(Methods& methods, engine::Engine& engine);
void add_varve_tables(Methods& methods, engine::Engine& engine);
void add_health_and_reflection(Methods& methods, engine::Engine& engine);

// varve.v1.Varve/Transact.
std::unique_ptr<Session> open_transact_stream(engine::Engine& engine);

}  // namespace varve::net
