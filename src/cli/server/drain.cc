#include "cli/server/drain.h"

#include <chrono>
#include <thread>

#include "base/logging.h"
#include "net/http/monitoring.h"
#include "service/router.h"

namespace varve::cli {
namespace {

constexpr std::chrono::milliseconds kDrainGlance{20};
// After leaving, calls that were already on their way get a refusal, rather than a broken line.
constexpr std::chrono::milliseconds kLinger{200};

Result<Millis> parse_drain_time(std::string_view text) {
  VARVE_ASSIGN(const Millis time, parse_duration(text));
  if (time <= Millis{24} * 3600 * 1000) return time;
  return fail(Code::kInvalid, "it must be at most 24h");
}

Result<net::HttpResponse> handle_counted(net::Traffic& requests, const net::HttpRoute& route,
                                         const net::HttpCall& call) {
  const auto interrupt = [stop = call.request.stop] { stop->cancel(); };
  auto ticket = std::make_shared<net::Traffic::Ticket>(requests);
  VARVE_TRY(ticket->admit(0, interrupt));
  Result<net::HttpResponse> response = route.handle(call);
  if (!response) {
    const bool cut_short = response.error().code == Code::kCancelled && requests.stopping();
    return cut_short ? net::shutting_down() : std::unexpected(std::move(response).error());
  }
  if (!response->produce) return response;
  if (response->endless) {
    ticket = std::make_shared<net::Traffic::Ticket>(requests);
    VARVE_TRY(ticket->admit(0, interrupt, true));
  }
  response->produce = [ticket, produce = std::move(response->produce)](
                          net::HttpResponse::Chunks& chunks) { return produce(chunks); };
  return response;
}

}  // namespace

Parameters Drain::parameters() {
  return {{"--drain-delay", "DURATION", "On a signal, fail /readyz but serve on for this long (0)",
           into(delay_, parse_drain_time)},
          {"--drain-timeout", "DURATION", "Then give the requests in hand this long (20s)",
           into(timeout_, parse_drain_time)}};
}

void Drain::cover(net::HttpRoutes& routes) {
  for (net::HttpRoute& route : routes) {
    if (!route.handle || net::is_monitoring_route(route)) continue;
    route.handle = [this, inner = route](const net::HttpCall& call) {
      return handle_counted(requests_, inner, call);
    };
  }
}

Status Drain::run(Serving& serving, net::Traffic& calls, const Interrupt& interrupt) {
  const auto time_is_up = [&](Millis deadline) {
    return interrupt.is_repeated() || system_clock().elapsed() >= deadline;
  };
  serving.draining.cancel();
  report(Severity::kInfo, "draining");
  for (const Millis deadline = system_clock().elapsed() + delay_; !time_is_up(deadline);) {
    std::this_thread::sleep_for(kDrainGlance);
  }

  const Millis deadline = system_clock().elapsed() + timeout_;
  calls.drain();
  requests_.drain();
  // Before waiting, so that a long query here never keeps the cluster from writing.
  if (service::Router* const router = serving.host.router) {
    router->leave();
    std::this_thread::sleep_for(kLinger);
  }
  while (!calls.wait_until_drained(kDrainGlance) || !requests_.wait_until_drained(kDrainGlance)) {
    if (!time_is_up(deadline)) continue;
    report(Severity::kWarning, "cancelling the requests that are still in hand");
    calls.stop({});
    requests_.stop({});
    // Writes that wait for indexing cannot be cancelled. Closing commits them, while their clients
    // can still be told.
    engine::Engine& engine = serving.host.engine;
    return engine.statistics().queued_writes > 0 ? engine.close() : Status();
  }
  return {};
}

}  // namespace varve::cli
