#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "edn/text.h"
#include "model/convert.h"
#include "query/plan/chains.h"

namespace varve::query {
namespace {

std::string names_of(const Body& body, const std::vector<Var>& vars) {
  std::string text;
  for (const Var var : vars) {
    text.append(" ").append(var < body.names.size() ? body.names[var] : "(origin)");
  }
  return text;
}

std::string index_read(const Step& step) {
  const Pattern& pattern = *step.clause->as<Pattern>();
  if (pattern.impossible) return "nothing";
  const VarSet known =
      known_places(*step.clause, step.method == Method::kHash ? VarSet() : step.bound);
  if (pattern.attribute == nullptr) {
    return known[kE] ? "EAVT" : known[kA] ? "the attribute" : "every attribute";
  }
  const index::Order order = order_read(pattern, known);
  if (order == index::Order::kAevt) return known[kE] ? "AEVT" : "all of AEVT";
  if (order == index::Order::kVaet) return "VAET";
  std::string text = "AVET";
  if (known[kV]) return text;
  if (const auto& low = pattern.low) text += (low->open ? " > " : " >= ") + excerpt(low->value);
  if (const auto& high = pattern.high) {
    const ValueView end = high->value;
    const bool ends_prefix = end.type() == ValueType::kString && end.text().ends_with('\xff');
    text += ends_prefix ? " with that prefix" : (high->open ? " < " : " <= ") + excerpt(end);
  }
  return text;
}

class Describer {
 public:
  std::string text;

  void add_plan(const Plan& plan, const std::string& indent) {
    for (const Step& step : plan.steps) {
      const std::string what = step.clause == nullptr ? names_of(*plan.body, step.carried)
                                                      : ": " + edn::excerpt(*step.clause->form);
      text += fmt::format("{}{}{}  ~{:.0f} row{}\n", indent, action(step), what,
                          std::ceil(step.rows), std::ceil(step.rows) == 1 ? "" : "s");
    }
  }

  void add_results(const Program& program, const Plan& plan) {
    std::string aggregates;
    std::string pulls;
    for (std::size_t i = 0; i < program.find.size(); ++i) {
      if (program.find[i].aggregate != Aggregate::kNone)
        aggregates += " " + program.header.columns[i];
      if (program.find[i].pull) pulls += " " + edn::excerpt(*program.find[i].form);
    }
    std::string order;
    for (const SortKey& key : program.order) {
      order +=
          " " + edn::excerpt(*program.find[key.column].form) + (key.descending ? " :desc" : "");
    }
    if (plan.late) aggregates += " by" + names_of(*plan.body, members(plan.keys));
    if (!aggregates.empty()) text += "aggregate" + aggregates + "\n";
    if (plan.late) add_plan(*plan.late, "");
    if (!order.empty()) text += "sort" + order + "\n";
    if (program.offset > 0) text += fmt::format("offset {}\n", program.offset);
    if (program.limit != SIZE_MAX) text += fmt::format("limit {}\n", program.limit);
    if (!pulls.empty()) text += "pull" + pulls + "\n";
  }

  // Describing one may bring up others.
  void add_relations() {
    for (std::size_t number = 1; number <= relations_.size(); ++number) {
      const Relation& relation = *relations_[number - 1].first;
      if (relations_[number - 1].second) {
        add_chains(number, relation);
        continue;
      }
      for (const Branch& branch : relation.branches) {
        const Plan& plan = branch.plan;
        const std::string given = names_of(*plan.body, members(relation.given));
        text += fmt::format("rule {}, given{}: {}\n", number, given.empty() ? " nothing" : given,
                            edn::excerpt(*plan.body->form));
        add_plan(plan, "  ");
        if (branch.asks_again) text += fmt::format("  go on with rule {}\n", number);
      }
    }
  }

 private:
  void add_chains(std::size_t number, const Relation& relation) {
    text += fmt::format("rule {}, as a set for each value of argument {}: {}\n", number,
                        relation.chains->source_place + 1, edn::excerpt(*relation.rule->form));
    for (const ChainLink& link : relation.chains->links) {
      const Body& body = *link.plan.body;
      text += fmt::format("  link from {} to {}\n", body.names[link.from], body.names[link.to]);
      add_plan(link.plan, "    ");
    }
  }

  std::size_t number_of(const Step& step) {
    const std::pair use(step.relation, step.method == Method::kRule && step.relation->chains);
    if (std::ranges::count(relations_, use) == 0) relations_.push_back(use);
    return std::ranges::find(relations_, use) - relations_.begin() + 1;
  }

  std::string action(const Step& step) {
    switch (step.method) {
      case Method::kSeek:
        return "read " + index_read(step);
      case Method::kMerge:
        return "merge with AEVT";
      case Method::kHash:
        return "hash join with " + index_read(step);
      case Method::kData:
        return "join with values";
      case Method::kCall:
        return step.outputs.empty() ? "filter" : "compute";
      case Method::kRule:
        return fmt::format("{} rule {}",
                           step.clause->as<Invocation>()->negated ? "exclude" : "solve",
                           number_of(step));
      case Method::kRecursion:
        return fmt::format("recur into rule {}", number_of(step));
      case Method::kDistinct:
        break;
    }
    return "distinct";
  }

  std::vector<std::pair<const Relation*, bool>> relations_;  // and whether by its chains
};

}  // namespace

std::string describe(const Program& program, const Plan& plan) {
  Describer describer;
  describer.add_plan(plan, "");
  describer.add_results(program, plan);
  describer.add_relations();
  return std::move(describer.text);
}

}  // namespace varve::query
