#include "net/grpc/metering.h"

#include "net/grpc/method.h"
#include "net/grpc/traffic.h"

namespace varve::net {
namespace {

const metrics::Family<metrics::Counter> kGrpcRequests("varve_grpc_requests_total",
                                                      "gRPC calls that have ended",
                                                      {"method", "code"});
const metrics::Family<metrics::Histogram> kGrpcSeconds(
    "varve_grpc_request_duration_seconds", "How long gRPC calls took, but for open-ended ones",
    {"method"});

}  // namespace

void CallMeter::count(const Method& method, std::string_view code) const {
  const std::string_view name = std::string_view(method.path).substr(1);
  kGrpcRequests.with({name, code}).add();
  if (!is_open_ended(method)) kGrpcSeconds.with({name}).observe(watch_.seconds());
}

}  // namespace varve::net
