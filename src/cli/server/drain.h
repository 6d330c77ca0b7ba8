#pragma once

#include <cstdint>

#include "cli/interrupt.h"
#include "cli/server/server_part.h"
#include "net/grpc/traffic.h"

namespace varve::cli {

// Stops a server's work without breaking any: see docs/operations.md.
// Ownership: it must outlive the server's parts.
class Drain {
 public:
  Parameters parameters();

  // Makes it see these routes' requests. The monitoring routes answer to the end.
  void cover(net::HttpRoutes& routes);
  // Returns once nothing is in hand, or the rest has been told to end. `calls` are gRPC's.
  // A second signal cuts every wait short.
  Status run(Serving& serving, net::Traffic& calls, const Interrupt& interrupt);

 private:
  Millis delay_ = 0;
  Millis timeout_ = 20'000;
  net::Traffic requests_{SIZE_MAX};
};

}  // namespace varve::cli
