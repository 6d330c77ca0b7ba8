#include "service/reading.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "db/stats.h"
#include "service/follow.h"
#include "service/router.h"
#include "service/views.h"

namespace varve::service {
namespace {

// A t in the future means the latest, so a Unix time that is taken for one would show the present.
Status check_plausible_t(const Db& db, const std::optional<Moment>& moment) {
  constexpr T kFarAhead = 1'000'000'000;
  if (!moment || moment->is_instant || std::cmp_less(moment->value, db.basis() + kFarAhead)) {
    return {};
  }
  return fail(Code::kInvalid,
              fmt::format("{} is too large for a t; the latest is {}", moment->value, db.basis()),
              {}, "write a time like 2026-03-01T09:30:00Z");
}

}  // namespace

bool may_lag(const Host& host) { return host.router != nullptr && !host.router->leads(); }

Result<engine::SnapshotPtr> fresh_snapshot(const Host& host, const std::string& name,
                                           const Freshness& freshness, const Cancellation& stop) {
  if (freshness.sync) VARVE_TRY(sync(host, stop));
  Result<engine::SnapshotPtr> snapshot = host.engine.snapshot(name);
  if (!snapshot && snapshot.error().code == Code::kNotFound && !freshness.sync && may_lag(host)) {
    VARVE_TRY(sync(host, stop));
    snapshot = host.engine.snapshot(name);
  }
  if (!snapshot || (*snapshot)->db.basis() >= freshness.least) return snapshot;
  return wait_for_snapshot(host.engine, name, freshness.least, freshness.patience, stop);
}

Result<Reading> open_reading(const Host& host, const View& view, const Freshness& freshness,
                             const Cancellation& stop) {
  VARVE_ASSIGN(engine::SnapshotPtr snapshot, fresh_snapshot(host, view.database, freshness, stop));
  const Db& db = snapshot->db;
  const bool is_ahead =
      view.as_of && (view.as_of->is_instant ? view.as_of->value >= db.instant()
                                            : std::cmp_greater(view.as_of->value, db.basis()));
  if (is_ahead && !freshness.sync && may_lag(host)) {
    VARVE_ASSIGN(snapshot, fresh_snapshot(host, view.database, {.sync = true}, stop));
  }
  return open_reading(std::move(snapshot), view);
}

Result<Reading> open_reading(engine::SnapshotPtr snapshot, View view) {
  VARVE_TRY(check_plausible_t(snapshot->db, view.as_of));
  VARVE_TRY(check_plausible_t(snapshot->db, view.since));
  T t = snapshot->db.basis();
  if (view.as_of) {
    VARVE_ASSIGN(const T asked, resolve_moment(snapshot->db, *view.as_of));
    t = std::min(t, asked);
  }
  view.as_of = Moment{static_cast<std::int64_t>(t)};
  VARVE_ASSIGN(Db db, apply_view(snapshot->db, view));
  return Reading{std::move(snapshot), std::move(view), std::move(db), t};
}

Result<std::optional<Millis>> instant_of(const Db& db, T t) {
  if (t == 0) return std::nullopt;
  if (t == db.basis()) return db.instant();
  VARVE_ASSIGN(const auto instant, db.current().value(tx_entity(t), builtin::kTxInstant));
  return instant ? std::optional(instant->view().word()) : std::nullopt;
}

Result<std::vector<std::string>> sample_targets(const Db& db, const Attribute& ref) {
  constexpr std::size_t kMostTargets = 16;
  VARVE_ASSIGN(const auto stats, db.stats(ref.id));
  const Column& sample = stats->sample;
  const Schema& schema = db.schema();
  std::set<std::string_view> spaces;
  for (std::size_t row = 0; row < sample.size(); row += 1 + sample.size() / kMostTargets) {
    const EntityId target = sample[row].as_ref();
    spaces.insert(namespace_of(schema.ident(target)));
    index::Cursor cursor = db.scan(index::Range::entity(target));
    VARVE_ASSIGN(const index::Slice first, cursor.next());
    for (std::size_t i = first.begin; i < first.end; ++i) {
      const AttrId a = first.rows->a[i];
      if (raw(a) >= kFirstUserAttribute) spaces.insert(namespace_of(schema.ident(entity_of(a))));
    }
  }
  spaces.erase("");
  return std::vector<std::string>(spaces.begin(), spaces.end());
}

}  // namespace varve::service
