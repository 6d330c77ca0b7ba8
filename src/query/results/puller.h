#pragma once

#include <absl/container/inlined_vector.h>

#include <vector>

#include "index/probe.h"
#include "query/data/budget.h"
#include "query/data/stored.h"
#include "query/syntax/pull_pattern.h"

namespace varve::query {

// Pulls entities from one database.
class Puller {
 public:
  Puller(const Db& db, Budget& budget)
      : db_(db), budget_(budget), probe_(db.indexes(), db.view()), cursors_(db), charge_(budget) {}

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
  // `whole` has all the entity's datoms, if they were read.
  Status add_one(const PullSpec& spec, EntityId e, std::optional<index::Probe::Keys> whole,
                 Entries& entries);
  Status add_single(const PullSpec& spec, ValueView value, Entries& entries);
  template <typename ValueAt>
  Status copy_values(const PullSpec& spec, std::size_t count, const ValueAt& value_at,
                     std::vector<Value>& values);
  Status add_values(const PullSpec& spec, std::span<const Value> values, Entries& entries);
  Result<edn::Form> follow(const PullSpec& spec, EntityId target);

  const Db& db_;
  Budget& budget_;
  index::Probe probe_;
  Cursors cursors_;  // for what the probe leaves open
  Charge charge_;
  absl::InlinedVector<Visit, 8> path_;
  std::size_t visits_ = 0;
  const edn::Form* root_ = nullptr;
};

}  // namespace varve::query
