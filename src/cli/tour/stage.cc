#include "cli/tour/stage.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/limits.h"

namespace varve::cli::tour {
namespace {

constexpr Millis kStagePatience = 120'000;
constexpr Millis kStageMoment = 5;
constexpr std::size_t kKeptOfLog = 16 * kKiB;

// All that can be read now. Closes the stream at its end.
std::string drain(Descriptor& stream) {
  std::string text;
  std::array<char, 4 * kKiB> buffer{};
  while (stream) {
    const ssize_t size = read(stream.number(), buffer.data(), buffer.size());
    if (size < 0) break;
    if (size == 0) stream = {};
    text.append(buffer.data(), static_cast<std::size_t>(size));
  }
  return text;
}

// The rest of the line that `label` begins; empty until that line is whole.
std::string announced(const std::string& log, std::string_view label) {
  const std::size_t at = log.find(label);
  const std::size_t end = log.find('\n', at);
  return end == std::string::npos ? "" : log.substr(at + label.size(), end - at - label.size());
}

Millis stage_deadline() { return system_clock().elapsed() + kStagePatience; }

}  // namespace

void Stage::Process::listen() {
  const std::string data = drain(child->output);
  printed.data += data;
  printed.all += data + drain(child->errors);
}

Status Stage::Process::outcome(std::string_view name) {
  listen();
  const std::string ending = child->kill();
  if (ending == "exited with status 0") return {};
  return fail(Code::kUnavailable, fmt::format("the tour's `varve {}` {}: {}", name, ending,
                                              printed.all.substr(0, printed.all.rfind('\n'))));
}

Result<Stage::Process> Stage::start(Words words) const {
  net::Program program{.path = "/proc/self/exe", .arguments = std::move(words)};
  program.arguments.insert(program.arguments.begin(), "varve");
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (text.starts_with("VARVE_") || text.starts_with("NOTIFY_SOCKET=")) continue;
    program.environment.emplace_back(text);
  }
  if (!default_server_.empty()) program.environment.push_back("VARVE_SERVER=" + default_server_);
  VARVE_ASSIGN(std::unique_ptr<net::Child> child, net::Child::start(program));
  return Process{std::move(child)};
}

Result<bool> Stage::wait(Millis time, int descriptor) {
  pollfd polled{descriptor, POLLIN, 0};
  const bool readable = poll(&polled, 1, static_cast<int>(time)) > 0;
  if (interrupt_ != nullptr) VARVE_TRY(interrupt_->check());
  // A server would stall if nobody read its log.
  for (Process& server : servers_) {
    server.listen();
    std::string& log = server.printed.all;
    log.erase(0, log.size() - std::min(log.size(), kKeptOfLog));
    if (server.ended()) VARVE_TRY(server.outcome("serve"));
  }
  return readable;
}

Status Stage::hear(Process& process, Millis deadline) {
  VARVE_TRY(wait(kStageMoment));
  process.listen();
  if (system_clock().elapsed() < deadline) return {};
  return fail(Code::kUnavailable, "a command of the tour hangs: " + process.printed.all);
}

Result<Server> Stage::serve(Words words) {
  VARVE_ASSIGN(Process process, start(std::move(words)));
  Server server;
  for (const Millis deadline = stage_deadline(); server.address.empty();) {
    if (process.ended()) VARVE_TRY(process.outcome("serve"));
    VARVE_TRY(hear(process, deadline));
    server = {announced(process.printed.all, "listening on "),
              announced(process.printed.all, "http on ")};
  }
  servers_.push_back(std::move(process));
  default_server_ = server.address;
  return server;
}

Result<Printed> Stage::run(const Words& words, std::string_view input) {
  VARVE_ASSIGN(Process process, start(words));
  for (const Millis deadline = stage_deadline(); !process.ended();) {
    if (!input.empty()) {
      const ssize_t size = write(process.child->input.number(), input.data(), input.size());
      input.remove_prefix(size < 0 ? 0 : static_cast<std::size_t>(size));
    }
    if (input.empty()) process.child->input = {};
    VARVE_TRY(hear(process, deadline));
  }
  VARVE_TRY(process.outcome(words.front()));
  return std::move(process.printed);
}

Status Stage::stop_servers() {
  // The last one started feeds the others, so it goes first.
  while (!servers_.empty()) {
    Process server = std::move(servers_.back());
    servers_.pop_back();
    server.child->terminate();
    for (const Millis deadline = stage_deadline(); !server.ended();) {
      VARVE_TRY(hear(server, deadline));
    }
    VARVE_TRY(server.outcome("serve"));
  }
  return {};
}

}  // namespace varve::cli::tour
