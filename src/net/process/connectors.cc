#include "net/process/connectors.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "net/process/secrets.h"
#include "sink/last_words.h"

namespace varve::net {
namespace {

constexpr std::size_t kReadBytes = 64 * kKiB;
constexpr Millis kExitPatience = 1000;

class ChildConnection final : public sink::Connection {
 public:
  explicit ChildConnection(std::unique_ptr<Child> child) : child_(std::move(child)) {}
  ~ChildConnection() override { end(); }

  Result<std::size_t> exchange(std::string_view out, std::string& in, Millis wait) override {
    if (!child_->output) return std::unexpected(words_.error(end()));
    const std::size_t had = in.size();
    // Asked first, so that what it wrote before is not missed. Its own children may keep the pipe.
    const bool exited = child_->has_exited();
    await(!out.empty(), exited ? 0 : wait);
    in.append(read_from(child_->output));
    words_.hear(read_from(child_->errors));
    if (exited && in.size() == had) child_->output = {};
    if (out.empty() || !child_->input) return 0;
    const ssize_t written = write(child_->input.number(), out.data(), out.size());
    if (written < 0 && errno == EPIPE) child_->input = {};
    return written < 0 ? 0 : static_cast<std::size_t>(written);
  }

 private:
  void await(bool writing, Millis wait) {
    std::array<pollfd, 3> polled{{{writing ? child_->input.number() : -1, POLLOUT, 0},
                                  {child_->output.number(), POLLIN, 0},
                                  {child_->errors.number(), POLLIN, 0}}};
    poll(polled.data(), polled.size(), static_cast<int>(wait));
  }

  // Closes it at its end. Valid until the next call.
  std::string_view read_from(Descriptor& stream) {
    if (!stream) return {};
    const ssize_t size = read(stream.number(), buffer_.data(), buffer_.size());
    if (size == 0) stream = {};
    return {buffer_.data(), size < 0 ? 0 : static_cast<std::size_t>(size)};
  }

  // The end of its input is how a connector is asked to stop.
  std::string end() {
    child_->input = {};
    const Millis deadline = system_clock().elapsed() + kExitPatience;
    for (bool quiet = false; !quiet && system_clock().elapsed() < deadline;) {
      const bool exited = child_->has_exited();
      await(false, exited ? 0 : 2);
      read_from(child_->output);
      const std::string_view log = read_from(child_->errors);
      words_.hear(log);
      quiet = exited && log.empty();
    }
    return child_->kill();
  }

  std::unique_ptr<Child> child_;
  sink::LastWords words_;
  std::array<char, kReadBytes> buffer_{};
};

// The server's other variables may hold secrets that are not this connector's.
std::vector<std::string> connector_environment() {
  std::vector<std::string> environment{"FLOW_RUNTIME_CODEC=proto", "LOG_FORMAT=json",
                                       "LOG_LEVEL=info"};
  for (const char* name : {"PATH", "HOME", "LANG", "TZ", "TMPDIR", "LD_LIBRARY_PATH",
                           "SSL_CERT_FILE", "SSL_CERT_DIR", "ASAN_OPTIONS", "UBSAN_OPTIONS"}) {
    const char* value = std::getenv(name);
    if (value != nullptr) environment.push_back(fmt::format("{}={}", name, value));
  }
  return environment;
}

Result<std::unique_ptr<sink::Connection>> start_own(const std::string& name) {
  if (name != "postgresql" && name != "sqlite") {
    return fail(Code::kInvalid, "Varve has no connector " + name, {}, "use postgresql or sqlite");
  }
  // This path leads to the running program even after an upgrade has replaced its file.
  return start_connector({"/proc/self/exe", {"varve", "connector", name}, connector_environment()});
}

Result<std::unique_ptr<sink::Connection>> start_in(const std::string& folder,
                                                   const std::string& name) {
  if (name.empty() || name.starts_with('.') || name.contains('/') || name.contains('\0')) {
    return fail(Code::kInvalid, "a connector is named by its file's name, never by a path", {},
                "put it in the server's --connectors folder");
  }
  if (folder.empty()) {
    return fail(Code::kNotFound, "the server has no folder of connectors", {},
                "start it with --connectors DIR");
  }
  const std::string path = folder + '/' + name;
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) {
    return fail(Code::kNotFound, fmt::format("there is no connector {} in {}", name, folder));
  }
  return start_connector({path, {path}, connector_environment()});
}

}  // namespace

Result<std::unique_ptr<sink::Connection>> start_connector(const Program& program) {
  VARVE_ASSIGN(std::unique_ptr<Child> child, Child::start(program));
  return std::make_unique<ChildConnection>(std::move(child));
}

sink::Outside local_connectors(std::string folder) {
  return {.own = start_own,
          .program = [folder = std::move(folder)](
                         const std::string& name) { return start_in(folder, name); },
          .secret = read_secret};
}

}  // namespace varve::net
