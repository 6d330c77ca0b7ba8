#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "differential/reference/model.h"

namespace varve::reference {

// Values by variable.
using Row = std::map<std::string, Form>;
using Rows = std::set<Row>;

struct Source {
  Source(const Model& model, const View& view)
      : facts(model.facts(view)), names(model.facts({.as_of = view.as_of})) {}

  FactTable facts;
  FactTable names;  // where lookup refs resolve: `since` and `history` do not affect them
};
// By `$name`.
using Sources = std::map<std::string, Source>;

// Runs clauses in the order written, by trying on each row every fact that might match. A recursive
// rule is computed whole, by running all of its definitions until they give nothing new.
class Solver {
 public:
  Solver(const Model& model, const Sources& sources, Form rules)
      : model_(model), sources_(sources), rules_(std::move(rules)) {}

  Rows solve(std::span<const Form> clauses, Rows rows, const std::string& source = "$");

  // Extends each row by an input, under any binding form.
  Rows bind_input(const Form& binding, const Form& input, const Rows& rows,
                  std::span<const Form> clauses);

 private:
  using Terms = std::span<const Form>;
  using Tuples = std::set<Forms>;

  Rows solve_clause(const Form& clause, const Rows& rows, std::string source);
  Rows match_pattern(Terms terms, const Rows& rows, const std::string& source);
  Rows apply_expression(Terms terms, const Rows& rows, const std::string& source);
  Form evaluate(Terms call, const Row& row, const std::string& source);
  Rows negate(Terms shared, Terms body, const Rows& rows, const std::string& source);
  Rows unite(Terms shared, Terms branches, const Rows& rows, const std::string& source);

  Rows call_rule(const std::string& name, Terms args, const Rows& rows, const std::string& source);
  Tuples derive(const std::string& name, const Forms& known, const std::string& source);
  const Tuples& fixpoint(const std::string& name, const std::string& source);
  [[nodiscard]] std::set<std::string> reachable_from(const std::string& name) const;

  Rows bind(const Form& binding, const Form& value, const Row& row);
  void join(Terms terms, const Forms& values, const Row& row, Rows& out);
  [[nodiscard]] Form constant(const Form& term, const std::string& source) const;
  [[nodiscard]] Forms constants(Terms terms, const std::string& source) const;

  const Model& model_;
  const Sources& sources_;
  Form rules_;
  std::map<std::pair<std::string, std::string>, Tuples> tables_;  // by rule and source
  std::size_t work_ = 0;
};

// Every variable in `form`, but for those local to a not-join or or-join.
Forms variables_of(std::span<const Form> forms);

// The row's value of a variable that must be bound.
const Form& value_of(const Form& variable, const Row& row);

}  // namespace varve::reference
