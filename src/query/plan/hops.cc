#include "query/plan/hops.h"

#include <algorithm>
#include <set>

namespace varve::query {
namespace {

constexpr std::size_t kMostClausesInChain = 32;

// Clauses, by the joints that they touch.
struct ChainPiece {
  VarSet ends;
  ClauseList clauses;
};

// Whether it computes values, or uses a recursive rule besides those of `component`. Each link that
// did so would have a solver of its own, and their number would double with each level.
bool needs_rows(const Body& body, std::size_t component, std::set<const Rule*>& seen) {
  return std::ranges::any_of(body.clauses, [&](const Clause& clause) {
    if (clause.as<Call>() != nullptr) return !clause.terms.empty();
    const auto* invocation = clause.as<Invocation>();
    if (invocation == nullptr || !seen.insert(invocation->rule).second) return false;
    const Rule& used = *invocation->rule;
    if (used.recursive && used.component != component) return true;
    return std::ranges::any_of(
        used.bodies, [&](const Body& inner) { return needs_rows(inner, component, seen); });
  });
}

// The variables that the clauses tie to `reached`, but not by way of `walls`.
VarSet tied_variables(VarSet reached, const ClauseList& clauses, const VarSet& walls) {
  for (VarSet before; before != reached;) {
    before = reached;
    for (const Clause* clause : clauses) {
      if ((clause->variables & reached & ~walls).any()) reached |= clause->variables;
    }
  }
  return reached;
}

// Splits the body at its joints: the parameters, and the variables on every way between them.
std::vector<ChainPiece> pieces_between_joints(const Body& body) {
  const ClauseList clauses = clauses_of(body);
  VarSet joints = first_variables(2);
  for (std::size_t var = 2; var < body.names.size(); ++var) {
    joints[var] = !tied_variables(first_variables(1), clauses, VarSet().set(var))[1];
  }
  std::vector<ChainPiece> pieces;
  for (const Clause* clause : clauses) {
    const VarSet ends = tied_variables(clause->variables, clauses, joints) & joints;
    auto piece = std::ranges::find(pieces, ends, &ChainPiece::ends);
    if (piece == pieces.end()) piece = pieces.insert(piece, {ends});
    piece->clauses.push_back(clause);
  }
  return pieces;
}

// False if the hop recurs in any other way than by one use, of its two variables.
bool note_recursion(const Rule& rule, Hop& hop) {
  for (const Clause* clause : hop.clauses) {
    if (!recurs(rule, *clause)) continue;
    hop.recurs = clause->as<Invocation>()->rule;
    return hop.clauses.size() == 1 && clause->terms.size() == 2 && hop.from != hop.to;
  }
  return true;
}

// All between two recursive uses is one hop, so that the planner chooses where to start in it.
void append_hop(std::vector<Hop>& hops, Hop hop) {
  if (!hops.empty() && hops.back().recurs == nullptr && hop.recurs == nullptr) {
    hops.back().clauses.insert(hops.back().clauses.end(), hop.clauses.begin(), hop.clauses.end());
    hops.back().to = hop.to;
  } else {
    hops.push_back(std::move(hop));
  }
}

}  // namespace

std::optional<std::vector<Hop>> hops_of(const Rule& rule, const Body& body, bool backwards) {
  std::set<const Rule*> seen = {&rule};
  if (body.clauses.size() > kMostClausesInChain || needs_rows(body, rule.component, seen)) {
    return std::nullopt;
  }
  std::vector<ChainPiece> pieces = pieces_between_joints(body);
  std::vector<Hop> hops;
  Var at = backwards ? 1 : 0;
  while (!pieces.empty()) {
    const VarSet here = VarSet().set(at);
    auto piece = std::ranges::find(pieces, here, &ChainPiece::ends);
    Var next = at;
    if (piece == pieces.end()) {
      piece = std::ranges::find_if(pieces, [&](const ChainPiece& it) { return it.ends[at]; });
      if (piece == pieces.end() || piece->ends.count() != 2) return std::nullopt;
      next = members(piece->ends & ~here).front();
    }
    Hop hop{&body, std::move(piece->clauses), at, next};
    pieces.erase(piece);
    if (!note_recursion(rule, hop)) return std::nullopt;
    append_hop(hops, std::move(hop));
    at = next;
  }
  if (at != (backwards ? 0 : 1)) return std::nullopt;
  return hops;
}

bool is_same_hop(const Hop& a, const Hop& b) {
  if (a.clauses.size() != 1 || b.clauses.size() != 1) return false;
  const Clause& left = *a.clauses[0];
  const Clause& right = *b.clauses[0];
  const auto same_term = [&](const Term& x, const Term& y) {
    if (x.kind != y.kind) return false;
    if (!x.is_variable()) return x.value.view() == y.value.view();
    return (x.var == a.from) == (y.var == b.from) && (x.var == a.to) == (y.var == b.to);
  };
  if (!std::ranges::equal(left.terms, right.terms, same_term)) return false;
  if (const auto* use = left.as<Invocation>()) {
    const auto* other = right.as<Invocation>();
    return other != nullptr && use->rule == other->rule && use->negated == other->negated;
  }
  // A range comes from predicates that are in another hop.
  const auto is_plain = [](const Pattern* it) { return it != nullptr && !it->low && !it->high; };
  return is_plain(left.as<Pattern>()) && is_plain(right.as<Pattern>()) &&
         left.as<Pattern>()->db == right.as<Pattern>()->db;
}

}  // namespace varve::query
