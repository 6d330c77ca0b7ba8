#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "net/grpc/errors.h"
#include "net/grpc/handlers.h"
#include "net/grpc/services.h"
#include "wire/corium.pb.h"
#include "wire/health.pb.h"
#include "wire/reflection.pb.h"
#include "wire/varve.pb.h"
#include "wire/varve_duplication.pb.h"
#include "wire/varve_duplication_stream.pb.h"
#include "wire/varve_sinks.pb.h"
#include "wire/varve_sync.pb.h"
#include "wire/varve_tokens.pb.h"

namespace varve::net {
namespace {

using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using grpc::reflection::v1::ServerReflectionRequest;
using grpc::reflection::v1::ServerReflectionResponse;

// A Cancellation wakes nobody, so a watch looks at it this often.
constexpr std::chrono::milliseconds kHealthGlance{100};
// A watch needs no token, so watches must leave most of Lane::kFeeds to those who have one.
constexpr int kMostHealthWatches = 256;

std::vector<std::string> service_names() {
  std::vector<std::string> names;
  for (const auto* message :
       {corium::v1::SyncRequest::descriptor(), v1::Write::descriptor(), v1::SinkName::descriptor(),
        v1::SyncChange::descriptor(), v1::DuplicationEntry::descriptor(),
        v1::Shipment::descriptor(), v1::Token::descriptor(), HealthCheckRequest::descriptor(),
        ServerReflectionRequest::descriptor()}) {
    const FileDescriptor& file = *message->file();
    for (int i = 0; i < file.service_count(); ++i) names.push_back(file.service(i)->full_name());
  }
  return names;
}

bool is_served(const std::string& service) {
  return service.empty() || std::ranges::count(service_names(), service) != 0;
}

std::string health(HealthCheckResponse::ServingStatus status) {
  HealthCheckResponse response;
  response.set_status(status);
  return response.SerializeAsString();
}

HealthCheckResponse::ServingStatus serving_status(const Cancellation& draining) {
  return draining.cancelled() ? HealthCheckResponse::NOT_SERVING : HealthCheckResponse::SERVING;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature of a prompt handler
Status check(const Cancellation& draining, HealthCheckRequest request,
             const service::Caller& /*caller*/, const Reply& reply) {
  if (!is_served(request.service())) return fail(Code::kNotFound, "there is no such service");
  reply([status = serving_status(draining)] { return health(status); });
  return {};
}

Status watch(const Cancellation& draining, const HealthCheckRequest& request, Call& call) {
  const auto wait_unless = [&](const Cancellation& event) {
    while (!event.cancelled() && !call.stop().cancelled())
      std::this_thread::sleep_for(kHealthGlance);
  };
  const auto first = is_served(request.service()) ? serving_status(draining)
                                                  : HealthCheckResponse::SERVICE_UNKNOWN;
  call.send(health(first));
  if (first == HealthCheckResponse::SERVING) {
    wait_unless(draining);
    call.send(health(HealthCheckResponse::NOT_SERVING));
  }
  wait_unless(call.stop());
  return call.wait_for_room();
}

void bound_watches(Threaded& watches) {
  watches.handle = [handle = std::move(watches.handle),
                    open = std::make_shared<std::atomic<int>>(0)](Call& call) {
    Status status =
        ++*open <= kMostHealthWatches
            ? handle(call)
            : fail(Code::kBusy, "the server has too many health watches", {}, "call Check instead");
    --*open;
    return status;
  };
}

void refuse(grpc::StatusCode code, const char* why, ServerReflectionResponse& response) {
  response.mutable_error_response()->set_error_code(code);
  response.mutable_error_response()->set_error_message(why);
}

// None of our files imports another.
void describe(const FileDescriptor* file, ServerReflectionResponse& response) {
  if (file == nullptr) return refuse(grpc::NOT_FOUND, "there is no such file or symbol", response);
  google::protobuf::FileDescriptorProto description;
  file->CopyTo(&description);
  file->CopyJsonNameTo(&description);
  response.mutable_file_descriptor_response()->add_file_descriptor_proto(
      description.SerializeAsString());
}

// A pool finds a method or field only once its file is loaded, which service_names() does.
ServerReflectionResponse reflect(const ServerReflectionRequest& request) {
  const std::vector<std::string> services = service_names();
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  ServerReflectionResponse response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  if (request.has_list_services()) {
    auto& list = *response.mutable_list_services_response();
    for (const std::string& name : services) list.add_service()->set_name(name);
  } else if (request.has_file_by_filename()) {
    describe(pool.FindFileByName(request.file_by_filename()), response);
  } else if (request.has_file_containing_symbol()) {
    describe(pool.FindFileContainingSymbol(request.file_containing_symbol()), response);
  } else {
    refuse(grpc::NOT_FOUND, "no message has extensions", response);
  }
  return response;
}

Status serve_reflection(const Cancellation& /*draining*/, Call& call) {
  while (true) {
    VARVE_ASSIGN(const std::optional<std::string> bytes, call.read());
    if (!bytes) return {};
    VARVE_ASSIGN(const auto request, parse<ServerReflectionRequest>(*bytes));
    VARVE_TRY(write(call, reflect(request)));
  }
}

}  // namespace

void add_health_and_reflection(Methods& methods, const Cancellation& draining) {
  ServiceBuilder checks(methods, "grpc.health.v1.Health", draining);
  checks.prompt("Check", check);
  checks.stream("Watch", Lane::kFeeds, watch);
  bound_watches(std::get<Threaded>(methods.back().handler));
  for (const std::string version : {"v1", "v1alpha"}) {
    ServiceBuilder(methods, "grpc.reflection." + version + ".ServerReflection", draining)
        .dialogue("ServerReflectionInfo", Lane::kFeeds, serve_reflection);
  }
}

}  // namespace varve::net
