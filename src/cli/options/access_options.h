#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/values.h"
#include "service/gate.h"

namespace varve::engine {
class Engine;
}

namespace varve::cli {

// --server-key-file, and the gate of `varve serve`.
class AccessOptions {
 public:
  struct Exposure {
    Address listen;
    bool insecure = false;
    bool in_cluster = false;
  };

  Parameters parameters();

  // What this server shows the others of its cluster; empty if it has no key.
  [[nodiscard]] std::string server_key() const;

  // Refuses a server that strangers could use, or that could not talk to its cluster.
  // The engine must outlive the gate.
  [[nodiscard]] Result<std::unique_ptr<service::Gate>> open_gate(const engine::Engine& engine,
                                                                 const Exposure& exposure) const;

 private:
  Status read_keys(std::string_view path);

  std::string key_file_;
  std::vector<std::string> keys_;  // all are accepted, so that a key can be replaced in steps
};

// The token that `env:NAME` or `file:PATH` holds.
Result<std::string> read_token_reference(std::string_view reference);

}  // namespace varve::cli
