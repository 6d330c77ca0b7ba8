#include "query/plan/chains.h"

#include <algorithm>
#include <limits>

#include "query/plan/hops.h"

namespace varve::query {
namespace {

// Each hop costs a few words for every value that is met.
constexpr std::size_t kMostHopsInPlan = 64;
// With no argument given, the links that bodies start with are read whole. If they dwarf the rest,
// it is better to start from the answers and seek both ways, as the branches do.
constexpr double kMostReadPerBranchCost = 8;
constexpr ChainFactor kCallersGoal{.is_goal = true};

using FactorChain = std::vector<ChainFactor>;

std::size_t goals_in(const FactorChain& chain) {
  return std::ranges::count_if(chain, &ChainFactor::is_goal);
}

// Plans a relation with one of its parameters as the source.
class ChainPlanner {
 public:
  ChainPlanner(const Relation& relation, std::size_t source_place)
      : relation_(relation), plan_{.source_place = source_place} {}

  // False if it cannot be solved so.
  Result<bool> make(Readiness& readiness, const PartPlanner& plan_part) {
    if (!read_bodies()) return false;
    // Branches solve a linear rule with both arguments given without finding all of either's.
    if (relation_.given.count() == 2 && is_linear()) return false;
    unfold_square();
    plan_.links.resize(hops_.size());
    if (relation_.given.none()) mark_leading_links(0);
    for (std::size_t i = 0; i < hops_.size(); ++i) {
      VARVE_ASSIGN(const bool planned, plan_link(hops_[i], plan_.links[i], readiness, plan_part));
      if (!planned) return false;
    }
    add_stages();
    return true;
  }

  [[nodiscard]] double reading_cost() const {
    double cost = 0;
    for (const ChainLink& link : plan_.links) cost += link.whole ? link.plan.cost : 0;
    return cost;
  }
  // Such a body takes a step for each answer. Its mirror image unites whole sets of them.
  [[nodiscard]] bool recurs_first() const {
    return std::ranges::any_of(goals_[0].chains,
                               [](const FactorChain& chain) { return chain[0].is_goal; });
  }
  std::shared_ptr<const ChainPlan> take() {
    return std::make_shared<const ChainPlan>(std::move(plan_));
  }

 private:
  struct Goal {
    const Rule* rule = nullptr;
    bool backwards = false;
    std::vector<FactorChain> chains;  // one for each body
    bool leads = false;
  };

  bool read_bodies() {
    goals_.push_back({relation_.rule, plan_.source_place == 1});
    std::size_t count = 0;
    // Reading one may add others.
    for (std::size_t goal = 0; goal < goals_.size(); ++goal) {
      const Rule& rule = *goals_[goal].rule;
      for (const Body& body : rule.bodies) {
        const auto hops = hops_of(rule, body, goals_[goal].backwards);
        if (!hops) return false;
        count += hops->size();
        if (count > kMostHopsInPlan) return false;
        FactorChain chain;
        for (const Hop& hop : *hops) chain.push_back(factor_for(hop));
        goals_[goal].chains.push_back(std::move(chain));
      }
    }
    return true;
  }

  ChainFactor factor_for(const Hop& hop) {
    if (hop.recurs == nullptr) {
      auto same = std::ranges::find_if(hops_, [&](const Hop& it) { return is_same_hop(it, hop); });
      if (same == hops_.end()) same = hops_.insert(same, hop);
      return {false, static_cast<std::size_t>(same - hops_.begin())};
    }
    auto same = std::ranges::find_if(goals_, [&](const Goal& it) {
      return it.rule == hop.recurs && it.backwards == hop.is_backwards();
    });
    if (same == goals_.end()) same = goals_.insert(same, {hop.recurs, hop.is_backwards()});
    return {true, static_cast<std::size_t>(same - goals_.begin())};
  }

  [[nodiscard]] bool is_linear() const {
    return std::ranges::all_of(goals_, [](const Goal& goal) {
      return std::ranges::all_of(goal.chains,
                                 [](const FactorChain& chain) { return goals_in(chain) < 2; });
    });
  }

  // r = b + r * r has the same answers as r = b + b * r, which finds each in far fewer ways.
  void unfold_square() {
    std::vector<FactorChain> bases = goals_[0].chains;
    if (std::erase(bases, FactorChain{kCallersGoal, kCallersGoal}) == 0) return;
    if (std::ranges::any_of(bases, [](const FactorChain& it) { return goals_in(it) > 0; })) return;
    goals_[0].chains = bases;
    for (FactorChain& chain : bases) {
      chain.push_back(kCallersGoal);
      goals_[0].chains.push_back(std::move(chain));
    }
  }

  // Whether to follow tail calls from each source, instead of finding the answers of every value
  // on the way. In a closure that way is no longer than the source's answers, so it always pays.
  [[nodiscard]] bool follows_tail_calls() const {
    const std::vector<FactorChain>& chains = goals_[0].chains;
    return relation_.given.any() && std::ranges::all_of(chains, [&](const FactorChain& chain) {
             if (goals_in(chain) == 0) return true;
             if (goals_in(chain) > 1 || chain.back() != kCallersGoal) return false;
             const FactorChain before(chain.begin(), chain.end() - 1);
             return relation_.origins || std::ranges::count(chains, before) > 0;
           });
  }

  // Every source of the goal is a source of one of those links.
  void mark_leading_links(std::size_t goal) {
    if (std::exchange(goals_[goal].leads, true)) return;
    for (const FactorChain& chain : goals_[goal].chains) {
      if (chain[0].is_goal) {
        mark_leading_links(chain[0].index);
      } else {
        plan_.links[chain[0].index].whole = true;
      }
    }
  }

  static Result<bool> plan_link(const Hop& hop, ChainLink& link, Readiness& readiness,
                                const PartPlanner& plan_part) {
    const VarSet given = VarSet().set(hop.from, !link.whole);
    const VarSet wanted = VarSet().set(hop.from).set(hop.to);
    ClauseList waiting = hop.clauses;
    VarSet bound = given;
    VARVE_TRY(readiness.take_runnable(waiting, bound));
    if (!waiting.empty() || (wanted & ~bound).any()) return false;
    VARVE_ASSIGN(link.plan, plan_part(*hop.body, hop.clauses, given, wanted));
    link.from = hop.from;
    link.to = hop.to;
    return true;
  }

  void add_stages() {
    const bool follows = follows_tail_calls();
    plan_.stages.resize(ChainPlan::start_of(goals_.size()));
    for (std::size_t goal = 0; goal < goals_.size(); ++goal) {
      for (std::span<const ChainFactor> chain : goals_[goal].chains) {
        std::size_t first = ChainPlan::start_of(goal);
        std::size_t last = ChainPlan::answers_of(goal);
        if (follows && chain.back().is_goal) {
          chain = chain.first(chain.size() - 1);
          last = first;
        } else if (chain.front() == ChainFactor{true, goal}) {
          chain = chain.subspan(1);
          first = last;
        }
        add_products(first, chain, last);
      }
    }
  }

  void add_products(std::size_t stage, std::span<const ChainFactor> chain, std::size_t last) {
    for (const ChainFactor& factor : chain) {
      const bool ends = &factor == &chain.back();
      const std::size_t target = ends ? last : plan_.stages.size();
      if (!ends) plan_.stages.emplace_back();
      plan_.stages[std::exchange(stage, target)].push_back({factor, target});
    }
  }

  const Relation& relation_;
  std::vector<Goal> goals_;
  std::vector<Hop> hops_;  // by link
  ChainPlan plan_;
};

}  // namespace

Result<std::shared_ptr<const ChainPlan>> plan_chains(const Relation& relation, Readiness& readiness,
                                                     const PartPlanner& plan_part) {
  std::shared_ptr<const ChainPlan> best;
  if (!relation.rule->recursive || relation.rule->arity != 2) return best;
  std::pair least(std::numeric_limits<double>::infinity(), true);
  for (const std::size_t place : {0, 1}) {
    if (relation.given.any() && !relation.given[place]) continue;
    ChainPlanner planner(relation, place);
    VARVE_ASSIGN(const bool made, planner.make(readiness, plan_part));
    const std::pair rank(planner.reading_cost(), made && planner.recurs_first());
    if (!made || rank >= least || rank.first > kMostReadPerBranchCost * relation.cost) continue;
    least = rank;
    best = planner.take();
  }
  return best;
}

}  // namespace varve::query
