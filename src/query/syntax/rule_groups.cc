#include <algorithm>

#include "query/syntax/parser.h"

namespace varve::query {
namespace {

std::vector<const Clause*> invocations_in(const Rule& rule) {
  std::vector<const Clause*> clauses;
  for (const Body& body : rule.bodies) {
    for (const Clause& clause : body.clauses) {
      if (clause.as<Invocation>() != nullptr) clauses.push_back(&clause);
    }
  }
  return clauses;
}

// Tarjan's algorithm for strongly connected components.
class ComponentFinder {
 public:
  explicit ComponentFinder(Program& program)
      : rules_(program.rules), reach_(rules_.size(), kUnvisited) {
    for (std::size_t id = 0; id < rules_.size(); ++id) visit(id);
  }

 private:
  static constexpr std::size_t kUnvisited = 0;
  static constexpr std::size_t kPlaced = SIZE_MAX;

  void visit(std::size_t id) {
    if (reach_[id] != kUnvisited) return;
    stack_.push_back(id);
    const std::size_t height = reach_[id] = stack_.size();
    for (const Clause* clause : invocations_in(*rules_[id])) {
      const std::size_t used = clause->as<Invocation>()->rule->id;
      visit(used);
      reach_[id] = std::min(reach_[id], reach_[used]);
    }
    if (reach_[id] < height) return;
    for (; stack_.size() >= height; stack_.pop_back()) {
      rules_[stack_.back()]->component = id;
      reach_[stack_.back()] = kPlaced;
    }
  }

  std::vector<std::unique_ptr<Rule>>& rules_;
  std::vector<std::size_t> reach_;  // the lowest height on the stack that a rule leads to
  std::vector<std::size_t> stack_;
};

}  // namespace

Status group_rules(Program& program) {
  const ComponentFinder finder(program);
  for (const auto& rule : program.rules) {
    for (const Clause* clause : invocations_in(*rule)) {
      if (!recurs(*rule, *clause)) continue;
      rule->recursive = true;
      if (clause->as<Invocation>()->negated) {
        return bad_form(*clause->form, "negates a rule that depends on the outcome",
                        "a rule cannot use itself inside `not`");
      }
    }
  }
  return {};
}

}  // namespace varve::query
