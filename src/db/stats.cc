#include "db/stats.h"

#include <absl/container/flat_hash_set.h>

#include <utility>

namespace varve {

Result<Counts> count_datoms(const Db& db) {
  Counts counts;
  absl::flat_hash_set<AttrId> attributes;
  EntityId last = index::kGreatestEntity;
  VARVE_TRY(db.since(0).scan({index::Order::kEavt}).for_each([&](const Datom& datom) {
    ++counts.datoms;
    if (std::exchange(last, datom.e) != datom.e) ++counts.entities;
    attributes.insert(datom.a);
  }));
  counts.attributes = attributes.size();
  return counts;
}

}  // namespace varve
