#pragma once

#include <array>
#include <bitset>
#include <deque>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "query/data/table.h"
#include "query/functions/function.h"
#include "query/query.h"
#include "query/syntax/pull_pattern.h"

// A query with its inputs and rules, checked and resolved against its sources. It points into the
// forms and databases that it was made from.
namespace varve::query {

// A variable's number in its Body.
using Var = std::uint16_t;
inline constexpr std::size_t kMaxVariables = 256;
using VarSet = std::bitset<kMaxVariables>;

struct Term {
  enum class Kind : std::uint8_t { kBlank, kVariable, kConstant };

  static Term variable(Var var) { return {Kind::kVariable, var}; }
  static Term constant(Value value) { return {Kind::kConstant, 0, std::move(value)}; }

  [[nodiscard]] bool is_blank() const { return kind == Kind::kBlank; }
  [[nodiscard]] bool is_variable() const { return kind == Kind::kVariable; }
  [[nodiscard]] bool is_constant() const { return kind == Kind::kConstant; }
  [[nodiscard]] bool is_in(const VarSet& set) const { return is_variable() && set[var]; }
  // Whether it has a value once `bound` do.
  [[nodiscard]] bool is_known(const VarSet& bound) const { return is_constant() || is_in(bound); }

  Kind kind = Kind::kBlank;
  Var var = 0;
  Value value;
};

// How a value is taken apart: ?x, [?x ?y], [?x ...] or [[?x ?y]].
struct Destructuring {
  bool many = false;
  bool tuple = false;
};

// The places of a pattern's terms.
enum Place : std::uint8_t { kE, kA, kV, kTx, kAdded, kPlaces };

// One end of a range of values.
struct RangeEnd {
  Value value;
  bool open = false;
};

// Matches datoms. It has a term for each Place.
struct Pattern {
  const Db* db = nullptr;
  const Attribute* attribute = nullptr;  // if constant
  bool impossible = false;               // a constant names nothing, or is of the wrong type
  bool single = false;                   // in this view an entity has at most one such datom
  bool unique = false;                   // and likewise a value
  // What the body's predicates leave of the values. They still run, so this may be too wide.
  std::optional<RangeEnd> low;
  std::optional<RangeEnd> high;
};

// A function, whose terms take its result, or a predicate, which has no terms.
struct Call {
  const Function* function = nullptr;
  const Db* db = nullptr;
  std::vector<Term> args;
  Destructuring shape;
  bool in_range = false;  // a pattern's range already accounts for it
};

// Rows that came with the query: an input, a constant `ground`, or a collection as a source.
struct Data {
  enum class Origin : std::uint8_t { kInput, kGround, kSource };

  const edn::Form* value = nullptr;
  Destructuring shape;
  Origin origin = Origin::kInput;
  std::unique_ptr<RowSet> rows;  // once loaded: a column for each term, and those are variables
};

struct Rule;

// A rule's use. `or` and `not` are uses of rules without names.
struct Invocation {
  const Rule* rule = nullptr;
  bool negated = false;
};

struct Clause {
  const edn::Form* form = nullptr;
  std::variant<Pattern, Call, Data, Invocation> what;
  std::vector<Term> terms;  // no variable occurs twice
  VarSet variables;         // of the terms and arguments
  VarSet needs;             // those that must be bound first

  template <typename Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&what);
  }
  template <typename Kind>
  Kind* as() {
    return std::get_if<Kind>(&what);
  }
};

// Clauses that must all hold.
struct Body {
  const edn::Form* form = nullptr;
  std::vector<std::string_view> names;  // by Var
  std::vector<Clause> clauses;
};

// In each of its bodies the parameters are the first variables.
struct Rule {
  const edn::Form* form = nullptr;  // a head, or the `or` or `not` clause
  std::size_t id = 0;
  std::size_t arity = 0;
  VarSet required;
  std::deque<Body> bodies;
  std::size_t component = 0;  // shared by rules that use each other
  bool recursive = false;
};

// Whether a clause of `rule` uses it, or another rule of its component.
inline bool recurs(const Rule& rule, const Clause& clause) {
  const auto* invocation = clause.as<Invocation>();
  return invocation != nullptr && invocation->rule->component == rule.component;
}

enum class Aggregate : std::uint8_t {
  kNone,
  kCount,
  kSum,
  kAvg,
  kMin,
  kMax,
  kCountDistinct,  // this and the rest need all of a group's values at once
  kDistinct,
  kMedian,
  kVariance,
  kStddev,
  kLeast,
  kGreatest,
  kRand,
};

struct FindElement {
  const edn::Form* form = nullptr;
  Var var = 0;
  Aggregate aggregate = Aggregate::kNone;
  std::size_t count = 0;  // of values, for the last three aggregates
  const Db* db = nullptr;
  std::unique_ptr<PullPattern> pull;
};

struct SortKey {
  std::size_t column = 0;
  bool descending = false;
};

struct Program {
  Header header;
  std::vector<FindElement> find;
  VarSet wanted;  // the variables of :find and :with
  std::vector<SortKey> order;
  std::size_t offset = 0;
  std::size_t limit = SIZE_MAX;
  Body where;
  std::vector<std::unique_ptr<Rule>> rules;  // by id
  Charge copies;  // of inputs and pull patterns, which it may hold many times over
};

Result<Program> compile(const edn::Form& query, const Inputs& inputs, Budget& budget);

// The first `count` variables.
inline VarSet first_variables(std::size_t count) { return ~VarSet() >> (kMaxVariables - count); }

std::vector<Var> members(const VarSet& set);
VarSet variables_of(std::span<const Term> terms);

}  // namespace varve::query
