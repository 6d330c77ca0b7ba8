#include "net/process/child.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "base/blocked_signals.h"
#include "base/limits.h"

namespace varve::net {
namespace {

constexpr int kStreams = 3;
using Streams = std::array<Descriptor, kStreams>;

std::unexpected<Error> cannot_start(const Program& program, int error) {
  return fail(Code::kUnavailable, fmt::format("cannot start {}: {}", program.path,
                                              std::generic_category().message(error)));
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

struct Launch {
  const char* path;
  char** arguments;
  char** environment;
  const Streams& streams;
  pid_t parent = getpid();
  int descriptors = static_cast<int>(sysconf(_SC_OPEN_MAX));
  volatile int error = 0;
};

// It runs in the parent's memory, so it makes only system calls.
[[noreturn]] void become_child(Launch& launch) {
  struct sigaction usual{};
  usual.sa_handler = SIG_DFL;
  for (int number = 1; number < NSIG; ++number) sigaction(number, &usual, nullptr);
  bool ready = setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
  for (int fd = 0; fd < kStreams; ++fd)
    ready = ready && dup2(launch.streams[fd].number(), fd) == fd;
  if (close_range(kStreams, ~0U, 0) != 0) {
    for (int fd = kStreams; fd < launch.descriptors; ++fd) ::close(fd);
  }
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  if (ready && getppid() == launch.parent)
    execve(launch.path, launch.arguments, launch.environment);
  launch.error = errno;
  _exit(1);
}

// fork would copy the page tables of a large server, and stall its commits meanwhile. posix_spawn
// cannot tie the child's life to ours.
[[gnu::noinline]] pid_t spawn(Launch& launch) {
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions, cert-msc24-c): see above
  if (pid == 0) become_child(launch);
  if (pid < 0) launch.error = errno;
  return pid;
}

}  // namespace

Result<std::unique_ptr<Child>> Child::start(const Program& program) {
  // A child that ends must fail our write, and not end us.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  std::unique_ptr<Child> child(new Child());
  const std::array ours{&child->input, &child->output, &child->errors};
  Streams theirs;
  for (std::size_t i = 0; i < kStreams; ++i) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return cannot_start(program, errno);
    *ours[i] = Descriptor(ends[i == 0 ? 1 : 0]);
    const Descriptor other(ends[i == 0 ? 0 : 1]);
    // Above the standard three, even if this process runs without them.
    theirs[i] = Descriptor(fcntl(other.number(), F_DUPFD_CLOEXEC, kStreams));
    if (!theirs[i] || fcntl(ours[i]->number(), F_SETFL, O_NONBLOCK) != 0) {
      return cannot_start(program, errno);
    }
  }
  // If this is refused, it is only slower.
  fcntl(child->input.number(), F_SETPIPE_SZ, static_cast<int>(kMiB));

  Program own = program;
  std::vector<char*> arguments = pointers_to(own.arguments);
  std::vector<char*> environment = pointers_to(own.environment);
  Launch launch{own.path.c_str(), arguments.data(), environment.data(), theirs};
  {
    const BlockedSignals blocked;
    child->pid_ = spawn(launch);
  }
  if (launch.error != 0) return cannot_start(program, launch.error);
  return child;
}

// It stays a zombie, so that its number and its group's are not given out again before kill().
bool Child::has_exited() const {
  siginfo_t info{};
  return pid_ <= 0 ||
         waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

void Child::terminate() const {
  if (pid_ > 0) ::kill(pid_, SIGTERM);
}

std::string Child::kill() {
  if (pid_ <= 0) return ending_;
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);  // in case it has left the group
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  ending_ = WIFSIGNALED(status) ? fmt::format("was ended by signal {}", WTERMSIG(status))
                                : fmt::format("exited with status {}", WEXITSTATUS(status));
  return ending_;
}

}  // namespace varve::net
