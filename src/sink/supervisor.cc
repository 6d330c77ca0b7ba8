#include "sink/supervisor.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>

#include "base/logging.h"
#include "edn/syntax.h"
#include "sink/handshake.h"
#include "sink/verify.h"
#include "sink/worker.h"

namespace varve::sink {
namespace {

using Change = v1::ChangeSinkRequest;
using WorkerKey = std::pair<std::string, std::string>;  // database and sink

constexpr std::chrono::milliseconds kTermCheck{100};
constexpr std::size_t kLongestName = 128;

Status check_sink_name(const std::string& name) {
  const auto fits = [](unsigned char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  if (!name.empty() && name.size() <= kLongestName && std::ranges::all_of(name, fits)) return {};
  return fail(Code::kInvalid, "that is no name for a sink", {},
              fmt::format("use up to {} letters, digits, dashes and underscores", kLongestName));
}

std::unexpected<Error> no_such_sink(const v1::SinkName& name) {
  return fail(Code::kNotFound, fmt::format("{} has no sink {}", name.database(), name.name()), {},
              "see `varve sink list`");
}

std::unexpected<Error> sink_exists(const v1::SinkName& name) {
  return fail(Code::kConflict,
              fmt::format("{} already has a sink {}", name.database(), name.name()), {},
              "choose another name, or remove it first");
}

// Never zero, which stands for none.
std::uint64_t new_token(const Sink& sink) { return sink.engine.options().random->next() | 1; }

Status apply_change(const Sink& sink, Change::Change change, std::optional<std::string>& text) {
  if (change == Change::REMOVE) {
    text.reset();
    return {};
  }
  VARVE_ASSIGN(Definition definition, parse_definition(text.value_or("")));
  if (change != Change::PAUSE && change != Change::RESUME && change != Change::BACKFILL) {
    return fail(Code::kInvalid, "the request names no change");
  }
  definition.set_paused(change == Change::PAUSE);
  if (change == Change::BACKFILL) {
    definition.set_backfill(definition.backfill() + 1);
    definition.set_run(new_token(sink));
  }
  text = print_definition(definition);
  return {};
}

}  // namespace

struct Supervisor::Parts {
  Result<Sink> new_sink(const v1::SinkName& name) {
    const std::uint64_t now = engine.term();
    if (now == 0) return fail(Code::kNoLeader, "only the leader runs sinks");
    VARVE_ASSIGN(const engine::SnapshotPtr snapshot, engine.snapshot(name.database()));
    return Sink{engine, outside, name.database(), name.name(), {}, snapshot->id, now};
  }

  Result<Sink> find(const v1::SinkName& name) {
    VARVE_ASSIGN(Sink sink, new_sink(name));
    VARVE_ASSIGN(const auto definitions, engine.definitions(name.database(), kDefinitionKind));
    const auto found = definitions.find(name.name());
    if (found == definitions.end()) return no_such_sink(name);
    VARVE_ASSIGN(sink.definition, parse_definition(found->second));
    return sink;
  }

  Result<std::vector<v1::SinkName>> names_in(const std::string& database) const {
    VARVE_ASSIGN(const auto definitions, engine.definitions(database, kDefinitionKind));
    std::vector<v1::SinkName> names;
    for (const auto& [name, text] : definitions) {
      names.emplace_back().set_database(database);
      names.back().set_name(name);
    }
    return names;
  }

  // The next five need the mutex.

  std::shared_ptr<Worker> worker_of(const Sink& sink) const {
    const auto found = workers.find({sink.database, sink.name});
    if (found == workers.end()) return nullptr;
    return found->second->sink().definition.run() == sink.definition.run() ? found->second
                                                                           : nullptr;
  }

  // Its worker stays, to tell where it got to.
  void halt(const v1::SinkName& name) {
    const auto found = workers.find({name.database(), name.name()});
    if (found != workers.end()) found->second->join();
  }

  Status restart(const v1::SinkName& name) {
    halt(name);
    VARVE_ASSIGN(Sink sink, find(name));
    if (sink.definition.paused()) return {};
    workers[{name.database(), name.name()}] = std::make_shared<Worker>(std::move(sink));
    return {};
  }

  void halt_all() {
    for (const auto& [key, worker] : workers) worker->wind_down();
    for (const auto& [key, worker] : workers) worker->join();
    workers.clear();
  }

  // Definitions change only through this object, unless another server has led meanwhile.
  void keep_up() {
    std::erase_if(workers, [](const auto& entry) {
      const Result<engine::SnapshotPtr> snapshot = entry.second->sink().snapshot();
      const bool deleted = !snapshot && snapshot.error().code == Code::kNotFound;
      if (deleted) entry.second->join();
      return deleted;
    });
    if (engine.term() == term) return;
    halt_all();
    term = engine.term();
    if (term == 0 || mode != Mode::kAlways) return;
    for (const std::string& database : engine.list_databases()) {
      for (const v1::SinkName& name : names_in(database).value_or(std::vector<v1::SinkName>())) {
        const Status started = restart(name);
        if (started) continue;
        report(Severity::kError,
               fmt::format("sink {} of {}: {}", name.name(), database, started.error().message()));
      }
    }
  }

  std::unique_lock<std::mutex> lock() {
    std::unique_lock held(mutex);
    keep_up();
    return held;
  }

  Result<v1::SinkStatus> status_of(const v1::SinkName& name) {
    constexpr std::array kStates{"starting", "backfilling", "running", "retrying", "stopped"};
    const auto held = lock();
    VARVE_ASSIGN(const Sink sink, find(name));
    const std::shared_ptr<Worker> worker = worker_of(sink);
    Worker::Report latest = worker ? worker->latest() : Worker::Report();
    if (!latest.reached && latest.state != Worker::State::kBackfilling) {
      VARVE_ASSIGN(const Progress progress, sink.progress());
      const Checkpoint& last = progress.checkpoint();
      if (progress.acknowledged() && last.whole()) latest.reached = last.t();
    }
    VARVE_ASSIGN(const engine::SnapshotPtr snapshot, sink.snapshot());
    v1::SinkStatus status;
    status.set_name(sink.name);
    status.set_state(worker ? kStates.at(raw(latest.state)) : "offline");
    if (sink.definition.paused()) status.set_state("paused");
    status.set_t(latest.reached.value_or(0));
    status.set_lag(snapshot->db.basis() - status.t());
    const std::string error = latest.error ? latest.error->message() : "";
    status.set_error(error.substr(0, edn::valid_utf8_prefix(error)));
    return status;
  }

  engine::Engine& engine;
  const Outside outside;
  const Mode mode;
  std::mutex mutex;
  std::condition_variable closed;
  bool closing = false;
  std::uint64_t term = 0;
  std::map<WorkerKey, std::shared_ptr<Worker>> workers;
  std::thread thread;
};

Supervisor::Supervisor(engine::Engine& engine, Outside outside, Mode mode)
    : parts_(new Parts{engine, std::move(outside), mode}) {
  if (mode != Mode::kAlways) return;
  parts_->thread = std::thread([&parts = *parts_] {
    auto held = parts.lock();
    while (!parts.closed.wait_for(held, kTermCheck, [&] { return parts.closing; })) parts.keep_up();
  });
}

Supervisor::~Supervisor() {
  std::unique_lock held(parts_->mutex);
  parts_->closing = true;
  parts_->closed.notify_all();
  held.unlock();
  if (parts_->thread.joinable()) parts_->thread.join();
  parts_->halt_all();
}

Status Supervisor::add(const v1::AddSinkRequest& request, const Cancellation& stop) {
  const v1::SinkName& name = request.sink();
  VARVE_TRY(check_sink_name(name.name()));
  VARVE_ASSIGN(Sink sink, parts_->new_sink(name));
  if (parts_->find(name)) return sink_exists(name);
  sink.definition.set_format(kFormat);
  sink.definition.set_id(new_token(sink));
  sink.definition.set_run(new_token(sink));
  *sink.definition.mutable_settings() = request.settings();
  VARVE_TRY(check_new_sink(sink, stop));

  const auto held = parts_->lock();
  VARVE_TRY(sink.snapshot());
  VARVE_TRY(sink.engine.edit_definition(sink.database, kDefinitionKind, sink.name,
                                        [&](std::optional<std::string>& text) -> Status {
                                          if (text) return sink_exists(name);
                                          text = print_definition(sink.definition);
                                          return {};
                                        }));
  // It is added. If this server has just lost the lead, the next one starts it.
  if (parts_->mode == Mode::kAlways) std::ignore = parts_->restart(name);
  return {};
}

Status Supervisor::change(const Change& request) {
  const v1::SinkName& name = request.sink();
  const auto held = parts_->lock();
  VARVE_ASSIGN(const Sink sink, parts_->new_sink(name));
  VARVE_TRY(sink.engine.edit_definition(sink.database, kDefinitionKind, sink.name,
                                        [&](std::optional<std::string>& text) -> Status {
                                          if (!text) return no_such_sink(name);
                                          return apply_change(sink, request.change(), text);
                                        }));
  // The change is made, and must not be reported as refused. What remains to do fails only if this
  // server has lost the lead or its disk, and records that stay behind are never used.
  if (request.change() == Change::REMOVE) {
    parts_->halt(name);
    parts_->workers.erase({sink.database, sink.name});
    std::ignore = sink.forget();
  } else if (parts_->mode == Mode::kAlways) {
    std::ignore = parts_->restart(name);
  }
  return {};
}

Result<v1::ListSinksResponse> Supervisor::list(const std::string& database) {
  VARVE_TRY(parts_->engine.confirm());
  VARVE_ASSIGN(const auto names, parts_->names_in(database));
  v1::ListSinksResponse response;
  for (const v1::SinkName& name : names) {
    Result<v1::SinkStatus> status = parts_->status_of(name);
    if (status) {
      *response.add_sinks() = *std::move(status);
    } else if (status.error().code == Code::kNoLeader) {
      return std::unexpected(std::move(status).error());
    } else if (status.error().code != Code::kNotFound) {
      v1::SinkStatus& unreadable = *response.add_sinks();
      unreadable.set_name(name.name());
      unreadable.set_state("stopped");
      unreadable.set_error(status.error().message());
    }
  }
  return response;
}

Result<v1::SinkStatus> Supervisor::wait(const v1::SinkName& name, const Cancellation& stop) {
  VARVE_TRY(parts_->engine.confirm());
  VARVE_ASSIGN(engine::SnapshotPtr snapshot, parts_->engine.snapshot(name.database()));
  const T basis = std::exchange(snapshot, nullptr)->db.basis();
  while (!stop.cancelled()) {
    auto held = parts_->lock();
    VARVE_ASSIGN(const Sink sink, parts_->find(name));
    if (!parts_->worker_of(sink)) VARVE_TRY(parts_->restart(name));
    const std::shared_ptr<Worker> worker = parts_->worker_of(sink);
    held.unlock();
    const Worker::Report latest = worker ? worker->await(basis) : Worker::Report();
    const bool stopped = latest.state == Worker::State::kStopped;
    if (latest.reached >= basis && !stopped) return parts_->status_of(name);
    if (sink.definition.paused()) {
      return fail(Code::kConflict, "the sink is paused", {},
                  fmt::format("run `varve sink resume {} {}`", sink.database, sink.name));
    }
    // Without a server, nobody else would see its errors.
    if (latest.error && (stopped || parts_->mode != Mode::kAlways)) {
      return std::unexpected(*latest.error);
    }
  }
  return fail(Code::kCancelled, "the wait was cancelled");
}

Status Supervisor::verify(const v1::SinkName& name,
                          const std::function<Status(const v1::SinkFinding&)>& visit,
                          const Cancellation& stop) {
  VARVE_ASSIGN(const Sink sink, parts_->find(name));
  VARVE_TRY(sink.confirm_lead());
  return sink::verify(sink, visit, stop);
}

}  // namespace varve::sink
