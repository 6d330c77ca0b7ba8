#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "service/service.h"

namespace varve::service {

// Commits a series of transactions in batches. None after a refused one is committed, provided that
// its user stops at the first error. Ownership: the service must outlive it.
class Loader {
 public:
  struct Target {
    std::string database;
    // The first transaction has this key, and later ones "key#2", "key#3" and so on.
    std::string key;
    // The basis that the first transaction must find. Each later one must find its predecessor.
    std::optional<T> expected_basis;
  };
  // Is told what each batch has made durable, also if the rest of it was refused.
  using Listener = std::function<Status(std::span<const Commit>)>;

  Loader(Service& service, Target target, Listener listener);

  // Commits the earlier ones first, if they fill a batch.
  Status add(Source forms);
  // Commits what has been added.
  Status flush();

  [[nodiscard]] std::uint64_t committed() const { return committed_; }

 private:
  Service& service_;
  Target target_;
  Listener listener_;
  std::vector<Write> batch_;
  std::size_t batch_bytes_ = 0;
  std::uint64_t committed_ = 0;
};

}  // namespace varve::service
