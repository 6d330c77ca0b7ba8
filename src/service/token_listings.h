#pragma once

#include <string>
#include <vector>

#include "service/gate.h"
#include "service/host.h"

// What a caller may see of a server as a whole. A null caller sees everything.
namespace varve::service {

// Sorted.
std::vector<std::string> readable_databases(const engine::Engine& engine, const Caller& caller);

// A trouble may name any database or file, so only a reader of every database gets its words.
std::string visible_trouble(std::string trouble, const Caller& caller);

ServerStatus server_status(const Host& host, const Caller& caller);

}  // namespace varve::service
