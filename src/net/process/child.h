#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace varve::net {

// Owns a file descriptor, or none.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() { close(); }

  [[nodiscard]] int get() const { return fd_; }
  [[nodiscard]] bool is_open() const { return fd_ >= 0; }
  void close();

 private:
  int fd_;
};

struct Program {
  std::string path;
  std::vector<std::string> arguments;    // its name first
  std::vector<std::string> environment;  // all of it, as NAME=VALUE
};

// A process in a group of its own, started without a shell and with no descriptors but three pipes.
// It is killed when this is destroyed, or the thread that started it ends in any way.
class Child {
 public:
  static Result<std::unique_ptr<Child>> start(const Program& program);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { kill(); }

  // Our ends of its standard streams, which never block.
  Descriptor input;
  Descriptor output;
  Descriptor errors;

  [[nodiscard]] bool has_exited() const;
  // Sends it SIGTERM.
  void terminate() const;
  // Ends its whole group, waits, and says how it ended: "exited with status 1".
  std::string kill();

 private:
  Child() = default;

  pid_t pid_ = 0;
  std::string ending_;
};

}  // namespace varve::net
