#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "differential/reference/answer.h"
#include "differential/subject.h"

namespace varve::test {

// Takes the database value that will be queried once the history has moved on.
struct Keep {};
// A transaction's forms, or one of the others.
using Step = std::variant<edn::Form, Chore, Keep>;

// All that is needed to repeat one comparison.
struct Scenario {
  bool on_engine = false;
  edn::Form schema;
  std::vector<Step> steps;
  std::optional<reference::Question> question;  // for the kept value, else for the last
  std::uint64_t clause_order = 0;               // seeds the shuffle
};

// The product and the reference at one time.
struct Moment {
  Db db;
  reference::Model model;
};

// Gives the same steps to the product and the reference. Faults are as in compare.h.
class Pair {
 public:
  explicit Pair(const Scenario& scenario);

  std::string take(const Step& step);
  [[nodiscard]] const reference::Model& model() const { return model_; }
  [[nodiscard]] Moment now() const { return {product_->db(), model_}; }

 private:
  reference::Model model_;
  std::unique_ptr<Subject> product_;
};

// The question as the product gets it.
reference::Question asked(const Scenario& scenario);

// The scenario's first fault, or nothing.
std::string replay(const Scenario& scenario);

std::string describe(const Scenario& scenario);

}  // namespace varve::test
