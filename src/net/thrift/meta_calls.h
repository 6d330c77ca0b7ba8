#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/ip_address.h"
#include "service/duplications.h"
#include "service/host.h"

namespace varve::net::thrift {

// A server as one connection's client sees it: a cluster with one node.
struct Meta {
  engine::Engine& engine;
  service::ServedDuplications& duplications;
  IpEndpoint node;  // where the client reached it
};

// Runs the call in a request's message, and returns the reply's frame. It fails only if the message
// cannot be decoded, and then nothing was done.
Result<std::string> answer_meta_call(const Meta& meta, std::string_view message);

}  // namespace varve::net::thrift
