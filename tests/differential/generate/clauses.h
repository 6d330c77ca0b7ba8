#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "differential/generate/dice.h"
#include "differential/reference/model.h"

namespace varve::generate {

// Its type is an attribute's, or "tx", "attribute" or "any". Only like types meet, so that no
// query fails.
struct Variable {
  std::string name;
  std::string type;
};
using Variables = std::vector<Variable>;

// What a clause may use.
struct Scope {
  Variables bound;
  Variables pending;     // named by an enclosing or-join or rule head, and not bound yet
  bool closed = false;   // inside `not` or `or`, which allow no new variables
  bool sourced = false;  // inside a rule, or a clause that names its source
  int depth = 0;
};

std::string names_of(const Variables& variables);
// Whether `<`, `min` and :order-by are defined on it.
bool is_ordered(const Variable& variable);

// Writes where clauses as text, in an order in which they can run, and the rules that they call.
class ClauseMaker {
 public:
  ClauseMaker(Dice& dice, const reference::Model& model, Features& features, bool two_sources,
              bool history)
      : dice_(dice),
        model_(model),
        features_(features),
        two_sources_(two_sources),
        history_(history) {}

  std::string any_clause(Scope& scope);
  std::string pattern(Scope& scope);
  // A pattern with conditions on its value, which an index can answer as a range.
  std::string range(Scope& scope);
  // A clause that uses `variable`, and binds it if it is pending.
  std::string mention(Scope& scope, const Variable& variable);

  // A name that `scope` lacks. Inner scopes thereby reuse the names of outer ones.
  static Variable unused(const Scope& scope, const std::string& type);
  // A value that is likely to be in the data. A ref is spelt in any of the ways.
  std::string constant(const std::string& type);
  // Null if there is none of that type; any type will do if it is empty.
  const reference::Attribute* attribute(const std::string& type = "");

  [[nodiscard]] const std::string& rules() const { return rules_; }

 private:
  struct Rule {
    std::string name;
    Variables head;
    bool needs_first = false;
  };

  std::string noted(const char* feature, const std::string& text);
  std::optional<Variable> bound(const Scope& scope, const std::string& type);
  Variables some_bound(const Scope& scope);
  static std::string fresh(Scope& scope, const std::string& type);
  std::string term(Scope& scope, const std::string& type, int reuse);
  std::string operand(const Scope& scope, const std::string& type);
  std::string entity();
  std::string source(const Scope& scope);
  std::string database(const Scope& scope);

  std::string finish_pattern(Scope& scope, const std::string& e, const std::string& a,
                             const std::string& v);
  std::string open_attribute(Scope& scope, const Variable& e);
  std::string predicate(const Scope& scope, const Variable& variable);
  std::string function(Scope& scope, const Variable& variable);
  std::string attribute_function(Scope& scope, const Variable& e);
  std::string ground(Scope& scope);

  std::string body(Scope scope);
  std::string negation(const Scope& scope);
  std::string disjunction(Scope& scope);

  std::string rule_call(Scope& scope);
  Rule plain_rule(int depth);
  Rule recursive_rule(int depth);
  std::string edge(const std::string& from, const std::string& to, int depth);

  Dice& dice_;
  const reference::Model& model_;
  Features& features_;
  bool two_sources_;
  bool history_;  // some source is a history, where an attribute has no one value
  std::string rules_;
  std::vector<Rule> finished_rules_;
  int rule_count_ = 0;
};

}  // namespace varve::generate
