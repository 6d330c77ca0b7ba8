#include "service/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace varve::service {

Result<T> resolve_moment(const Db& db, Moment moment) {
  if (moment.is_instant) return db.t_at(moment.value);
  if (moment.value >= 0) return static_cast<T>(moment.value);
  return fail(Code::kInvalid, fmt::format("there is no transaction {}", moment.value), {},
              "give a t of 0 or more, or an instant");
}

Result<Db> apply_view(Db db, const View& view) {
  const Db present = db;
  if (view.as_of) {
    VARVE_ASSIGN(const T t, resolve_moment(present, *view.as_of));
    if (t < present.basis()) db = db.as_of(t);
  }
  if (view.since) {
    VARVE_ASSIGN(const T t, resolve_moment(present, *view.since));
    db = db.since(std::min(t, present.basis()));
  }
  return view.history ? db.history() : db;
}

Result<Db> open_view(const engine::Engine& engine, const View& view) {
  VARVE_ASSIGN(const engine::SnapshotPtr snapshot, engine.snapshot(view.database));
  return apply_view(snapshot->db, view);
}

Result<std::vector<Db>> open_views(const engine::Engine& engine, std::span<const View> views) {
  constexpr std::size_t kMaxViews = 1024;
  if (views.size() > kMaxViews) {
    return fail(Code::kLimit, fmt::format("a query may have at most {} sources", kMaxViews));
  }
  std::map<std::string_view, engine::SnapshotPtr> snapshots;
  std::vector<Db> dbs;
  for (const View& view : views) {
    engine::SnapshotPtr& snapshot = snapshots[view.database];
    if (!snapshot) {
      VARVE_ASSIGN(snapshot, engine.snapshot(view.database));
    }
    VARVE_ASSIGN(Db db, apply_view(snapshot->db, view));
    dbs.push_back(std::move(db));
  }
  return dbs;
}

}  // namespace varve::service
