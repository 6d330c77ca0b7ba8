#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/tcp.h"

namespace varve::net {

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
