#pragma once

#include <vector>

#include "query/data/budget.h"
#include "query/data/stored.h"
#include "query/syntax/pull_pattern.h"

namespace varve::query {

// Pulls entities from one database.
class Puller {
 public:
  Puller(const Db& db, Budget& budget) : db_(db), budget_(budget), cursors_(db), charge_(budget) {}

  // A map, or nil if nothing matches.
  Result<edn::Form> pull(const PullPattern& pattern, EntityId e);

  // What it has made counts as the query's memory until released.
  Charge& charge() { return charge_; }

 private:
  // An entity being pulled, and the spec that led to it.
  struct Visit {
    EntityId e;
    const PullPattern* pattern;
    const PullSpec* via;
  };
  using Entries = std::vector<edn::Form>;

  Result<edn::Form> visit(const Visit& place);
  Status add_all(const PullPattern& pattern, EntityId e, Entries& entries);
  Status add_one(const PullSpec& spec, EntityId e, Entries& entries);
  Status add_values(const PullSpec& spec, std::span<const Value> values, Entries& entries);
  Result<edn::Form> follow(const PullSpec& spec, EntityId target);

  const Db& db_;
  Budget& budget_;
  Cursors cursors_;
  Charge charge_;
  std::vector<Visit> path_;
  const edn::Form* root_ = nullptr;
};

}  // namespace varve::query
