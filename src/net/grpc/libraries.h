#pragma once

namespace varve::net {

// Changes process-wide settings of gRPC and what it is built on. Call it before using gRPC.
void configure_libraries();

}  // namespace varve::net
