#include "db/db.h"

#include <algorithm>

#include "db/schema_history.h"
#include "db/stats_cache.h"
#include "index/probe.h"

namespace varve {

using index::Range;

Db::Db() : schema_(std::make_shared<const Schema>()), stats_(std::make_shared<StatsCache>()) {}

Result<Db> Db::open(index::Indexes indexes, Millis instant, std::uint64_t next_entity) {
  VARVE_ASSIGN(Schema schema, schema_as_of(indexes, UINT64_MAX));
  Db db;
  db.indexes_ = std::move(indexes);
  db.schema_ = std::make_shared<const Schema>(std::move(schema));
  db.instant_ = instant;
  db.next_entity_ = next_entity;
  return db;
}

Db Db::as_of(T t) const {
  Db db = *this;
  db.view_.last = std::min(view_.last, t);
  return db;
}

Db Db::since(T t) const {
  Db db = *this;
  db.view_.first = std::max(view_.first, std::min(t, kMaxSequence) + 1);
  return db;
}

Db Db::history() const {
  Db db = *this;
  db.view_.history = true;
  return db;
}

Db Db::current() const {
  Db db = *this;
  db.view_ = {};
  return db;
}

index::Cursor Db::scan(const Range& range) const { return indexes_.scan(range, view_, *schema_); }

Result<std::optional<Value>> Db::value(EntityId e, AttrId a) const {
  index::Probe probe(indexes_, view_);
  VARVE_ASSIGN(const auto keys, probe.values(e, a));
  if (keys) return keys->empty() ? std::nullopt : std::optional(Value(keys->front().v));
  index::Cursor cursor = scan(Range::values(e, a));
  VARVE_ASSIGN(const index::Slice found, cursor.next());
  if (found.empty()) return std::nullopt;
  return Value(found.rows->v[found.begin]);
}

Result<std::optional<EntityId>> Db::holder(AttrId a, ValueView v) const {
  index::Probe probe(indexes_, view_);
  VARVE_ASSIGN(const auto keys, probe.holders(a, v));
  if (keys) return keys->empty() ? std::nullopt : std::optional(keys->front().e);
  index::Cursor cursor = scan(Range::holders(a, v));
  VARVE_ASSIGN(const index::Slice found, cursor.next());
  if (found.empty()) return std::nullopt;
  return found.rows->e[found.begin];
}

Result<std::uint64_t> Db::estimate(const Range& range) const {
  return indexes_.estimate(range, view_);
}

Result<std::shared_ptr<const AttributeStats>> Db::stats(AttrId a) const {
  return stats_->get(indexes_, a);
}

Result<T> Db::t_at(Millis instant) const {
  Range later = Range::between(builtin::kTxInstant, ValueView::instant(instant), ValueView::top());
  later.from.e = index::kGreatestEntity;
  index::Cursor cursor = indexes_.scan(later, {}, *schema_);
  VARVE_ASSIGN(const index::Slice found, cursor.next());
  return found.empty() ? basis() : t_of(found.rows->stamp[found.begin]) - 1;
}

Result<Position> Db::position(T t) const {
  Position position{.t = t};
  index::Cursor starts = indexes_.scan(Range::attribute(builtin::kTimeline), {.last = t}, *schema_);
  VARVE_TRY(starts.for_each(
      [&](const Datom& start) { position.timeline = static_cast<TimelineId>(start.v.word()); }));
  return position;
}

Result<bool> Db::has_passed(Position position) const {
  if (position.t > basis()) return false;
  VARVE_ASSIGN(const Position own, this->position(position.t));
  return own == position;
}

void Db::apply(const Transaction& transaction) {
  if (std::ranges::any_of(transaction.datoms.a, defines_schema)) {
    auto schema = std::make_shared<Schema>(*schema_);
    schema->apply(transaction.datoms);
    schema_ = std::move(schema);
  }
  indexes_.apply(transaction, *schema_);
  instant_ = transaction.instant;
  next_entity_ = transaction.next_entity;
}

}  // namespace varve
