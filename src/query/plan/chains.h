#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "query/plan/plan.h"
#include "query/plan/readiness.h"

// Recursive rules with two parameters, whose bodies are chains (see hops.h), are equations between
// relations:   reaches = to + to * reaches     cousins = siblings + parent * cousins * child
// where * joins the end of one pair with the start of another. They are solved a set at a time.
namespace varve::query {

// A relation that does not recur: the pairs (from, to) that a plan gives.
struct ChainLink {
  Plan plan;
  Var from = 0;
  Var to = 0;
  bool whole = false;  // read at once, with nothing bound; else for each `from` that comes up
};

// A link, or else a goal: a rule of the component, in one direction.
struct ChainFactor {
  bool is_goal = false;
  std::size_t index = 0;

  friend bool operator==(const ChainFactor&, const ChainFactor&) = default;
};

// The stage `target` includes the stage that has this product, times `factor`.
struct ChainProduct {
  ChainFactor factor;
  std::size_t target = 0;
};

// A stage holds, for each source that was asked about, the values that the first hops of a body
// lead to. A goal has one where each source leads to itself, and one for its answers. The first
// goal is the caller's.
struct ChainPlan {
  static constexpr std::size_t start_of(std::size_t goal) { return 2 * goal; }
  static constexpr std::size_t answers_of(std::size_t goal) { return 2 * goal + 1; }

  std::size_t source_place = 0;  // the parameter whose values are the first goal's sources
  std::vector<ChainLink> links;
  std::vector<std::vector<ChainProduct>> stages;
};

// Plans some clauses of a body, given the variables that are bound and those that are wanted.
using PartPlanner =
    std::function<Result<Plan>(const Body&, ClauseList, const VarSet&, const VarSet&)>;

// For a relation whose branches are planned. Null if it is not made of chains, or if its branches
// will do better.
Result<std::shared_ptr<const ChainPlan>> plan_chains(const Relation& relation, Readiness& readiness,
                                                     const PartPlanner& plan_part);

}  // namespace varve::query
