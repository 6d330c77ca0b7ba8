#include "table/touches.h"

#include "table/cells.h"

namespace varve::table {

index::Cursor scan_writes(const Db& db, const index::Range& range, T first) {
  return db.indexes().scan_all(range, {.first = first, .last = db.view().last, .history = true});
}

Status TouchFinder::add_touched(const Attribute& attribute, EntitySet& set) {
  VARVE_TRY(add_written(attribute, true, set));
  return add_referrers(attribute, set);
}

Status TouchFinder::add_written(const Attribute& attribute, bool assertions_too,
                                EntitySet& set) const {
  if (written_ != nullptr) {
    for (std::size_t i = 0; i < written_->size(); ++i) {
      const bool counts = assertions_too || !is_added(written_->stamp[i]);
      if (written_->a[i] == attribute.id && counts) set.add(written_->e[i]);
    }
    return {};
  }
  return scan_writes(db_, index::Range::attribute(attribute.id), from_ + 1)
      .for_each([&](const Datom& datom) {
        if (assertions_too || !datom.added) set.add(datom.e);
      });
}

Status TouchFinder::add_referrers(const Attribute& attribute, EntitySet& set) {
  for (const AttrId member : attribute.tuple_attrs) {
    VARVE_TRY(add_referrers(*schema_.attribute(member), set));
  }
  if (!attribute.refers_to) return {};
  VARVE_ASSIGN(const EntitySet* targets, rekeyed(*schema_.attribute(*attribute.refers_to)));
  return targets->for_each_block([&](Entities block) -> Status {
    index::Cursor cursor = db_.scan(index::Range::referrers(block[0], attribute.id));
    for (const EntityId target : block) {
      cursor.seek(index::Range::referrers(target, attribute.id));
      VARVE_TRY(cursor.for_each([&](const Datom& datom) { set.add(datom.e); }));
    }
    return {};
  });
}

// A row that is new had no referrers before, so only retractions of the key matter.
Result<const EntitySet*> TouchFinder::rekeyed(const Attribute& key) {
  const auto [entry, is_new] = rekeyed_.try_emplace(key.id);
  EntitySet& set = entry->second;
  if (!is_new) return &set;
  VARVE_TRY(add_written(key, false, set));
  VARVE_TRY(add_referrers(key, set));
  return &set;
}

}  // namespace varve::table
