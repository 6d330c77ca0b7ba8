#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/client_command.h"
#include "cli/printer.h"

namespace varve::cli {

// Commits a series of transactions in batches, printing each once it is durable. None after a
// refused one is committed.
class Loader {
 public:
  struct Target {
    std::string database;
    // The first transaction has this key, and later ones "key#2", "key#3" and so on.
    std::string key;
    // The basis that the first transaction must find. Each later one must find its predecessor.
    std::optional<T> expected_basis;
  };

  Loader(const Session& session, Target target);

  Status add(service::Source forms);
  // Commits what has been added.
  Status flush();
  Status finish();

  [[nodiscard]] std::uint64_t committed() const { return committed_; }

 private:
  Status print(const service::Commit& commit);

  const Session& session_;
  Target target_;
  std::unique_ptr<Printer> printer_;
  std::vector<service::Write> batch_;
  std::size_t batch_bytes_ = 0;
  std::uint64_t committed_ = 0;
};

}  // namespace varve::cli
