#pragma once

#include <memory>
#include <string>

#include "db/db.h"
#include "differential/reference/model.h"

namespace varve::test {

// Something done to a database that must change none of its answers.
struct Chore {
  // "index" or "merge"; on an engine also "checkpoint", "gc", "fork", "reopen" or "power loss".
  std::string name;
  std::size_t leaf_rows = 0;  // an engine chooses for itself

  // Whether database values taken earlier die with it.
  [[nodiscard]] bool restarts() const { return name == "reopen" || name == "power loss"; }
};

// The product under test. Transaction t happens at t seconds. It must outlive its Db values.
class Subject {
 public:
  virtual ~Subject() = default;
  virtual Result<reference::Committed> transact(const edn::Form& forms) = 0;
  virtual Status perform(const Chore& chore) = 0;
  [[nodiscard]] virtual Db db() const = 0;
};

// Without an engine, so that leaves can be tiny and a few datoms make a deep tree.
std::unique_ptr<Subject> bare_subject(const edn::Form& schema);
// An engine on a simulated disk.
std::unique_ptr<Subject> engine_subject(const edn::Form& schema);

}  // namespace varve::test
