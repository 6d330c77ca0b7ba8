#pragma once

#include <memory>
#include <string>
#include <vector>

#include "index/range.h"
#include "query/syntax/program.h"

// A plan is plain data that running never changes, so any number of pipelines may share one.
namespace varve::query {

enum class Method : std::uint8_t {
  kSeek,       // a pattern: read one index range for each row
  kMerge,      // a pattern: sort the rows by entity, and walk the attribute alongside
  kHash,       // a pattern: read it once into a hash table
  kData,       // join with rows that came with the query
  kCall,       // a function or predicate
  kRule,       // solve a rule for the rows' arguments, then join with its answers
  kRecursion,  // join with the answers of a rule that is being solved, as they come
  kDistinct,   // drop repeated rows
};

// A variable that a step binds, and the place of its term in the clause.
struct Output {
  std::size_t place = 0;
  Var var = 0;
};

struct ChainPlan;
struct Relation;

// A step without outputs only filters: it passes each row on at most once.
struct Step {
  Method method = Method::kDistinct;
  const Clause* clause = nullptr;
  const Relation* relation = nullptr;
  VarSet bound;              // the columns that come in
  std::vector<Var> carried;  // those that are still needed afterwards
  std::vector<Output> outputs;
  double rows = 0;  // the estimate of what goes out
};

struct Plan {
  const Body* body = nullptr;
  std::size_t width = 0;  // of its batches: the body's variables, then any origins
  std::vector<Step> steps;
  double rows = 0;
  double cost = 0;  // roughly in nanoseconds

  // Only for a query with aggregates: its rows are grouped by `keys`. If those are not the :find
  // variables, `late` leads from them to those. Its last variable carries each group's number.
  VarSet keys;
  double groups = 0;
  std::shared_ptr<const Plan> late;
};

// One body of a rule.
struct Branch {
  Plan plan;
  std::vector<Var> inputs;   // where a demand's values go
  std::vector<Var> results;  // the parts of an answer, or of a further demand
  bool asks_again = false;   // it ends in a tail call, so its results are demands
};

// A rule, planned for callers that give certain of its parameters. A demand has a value for each
// of those. With `origins` it has two: the first caller's come first, and its answers are for them.
struct Relation {
  const Rule* rule = nullptr;
  VarSet given;
  bool origins = false;
  std::vector<Branch> branches;
  double answers = 0;                       // for one demand
  double cost = 0;                          // likewise
  std::shared_ptr<const ChainPlan> chains;  // if set, callers from outside use it, not the branches
};

// The places of the clause's terms that have values once `bound` do.
VarSet known_places(const Clause& clause, const VarSet& bound);

// The tightest range that holds a pattern's datoms of `attribute`, given what is known of them.
// `v` is a stored value. The range points into it and into the pattern.
index::Range range_for(const Pattern& pattern, const Attribute& attribute,
                       std::optional<EntityId> e, std::optional<ValueView> v);

// The order of that range, given the places that are `known`. The pattern has an attribute.
index::Order order_read(const Pattern& pattern, const VarSet& known);

std::string describe(const Program& program, const Plan& plan);

}  // namespace varve::query
