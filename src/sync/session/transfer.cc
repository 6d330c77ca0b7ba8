#include "sync/session/transfer.h"

#include <fmt/core.h>

#include <algorithm>

#include "sync/devices.h"
#include "sync/migrations.h"
#include "sync/session/migrate_ops.h"
#include "sync/session/triggers.h"
#include "sync/tags.h"

namespace varve::sync::session {
namespace {

constexpr std::size_t kPortionBytes = 256 * kKiB;
// Past this many rows, opening a view anew is as good as advancing one.
constexpr std::size_t kWorkerBudget = 100'000;
// The client deletes a batch by one chain of ORs, and SQLite nests at most 1,000 deep.
constexpr std::size_t kMostBareGones = 500;

bool all_moves(const Moves& moves, bool (*test)(const RowMove&)) {
  return std::ranges::all_of(moves,
                             [&](const auto& some) { return std::ranges::all_of(some, test); });
}

bool only_enters(const RowMove& move) { return move.before == index::kLeastEntity; }
bool only_goes(const RowMove& move) { return move.after == index::kLeastEntity && !move.deleted; }

std::string too_large_frame(const ShapeChange& change, std::size_t most) {
  sat::SatSubsDataError error;
  error.set_code(sat::SatSubsDataError::SHAPE_DELIVERY_ERROR);
  error.set_message(too_large_message(most));
  error.set_subscription_id(change.ids.front());
  sat::SatSubsDataError::ShapeReqError& detail = *error.add_shape_request_error();
  detail.set_code(sat::SatSubsDataError::ShapeReqError::SHAPE_SIZE_LIMIT_EXCEEDED);
  detail.set_message(error.message());
  detail.set_request_id(change.requests.front());
  return frame_of(FrameType::kSubsDataError, error);
}

}  // namespace

std::string too_large_message(std::size_t most) {
  return fmt::format(
      "the subscription has more than {} rows; narrow its shapes, or raise --max-snapshot-rows",
      most);
}

Result<std::vector<std::string>> Transfer::next(const Cancellation& stop) {
  if (!std::exchange(planned_, true)) VARVE_TRY(plan(stop));
  OpLogs out;
  while (!pieces_.empty()) {
    if (auto* rows = std::get_if<RowWriter>(&pieces_.front())) {
      VARVE_TRY(rows->write(out, kPortionBytes));
      if (!rows->done()) break;
    } else {
      out.append(std::get<OpLogs>(pieces_.front()));
    }
    pieces_.pop_front();
  }
  return out.take();
}

Status Transfer::plan(const Cancellation& stop) {
  Lsn& lsn = errand_.progress.lsn;
  if (errand_.progress.schema_version) lsn.position.t = errand_.to.t;
  VARVE_ASSIGN(lsn.position, errand_.to.db.position(lsn.position.t));
  VARVE_TRY(plan_schema());
  VARVE_TRY(plan_difference(stop));
  if (!errand_.change || errand_.change->kind == ShapeChange::Kind::kResume) return {};
  return plan_change(*errand_.change, stop);
}

// Migrations leave the LSN as it was, so that a device that misses some gets them all again, and
// skips those that it has. One without an LSN gets its first with the last of them.
Status Transfer::plan_schema() {
  Progress& progress = errand_.progress;
  const Layout& layout = *errand_.to.layout;
  const std::optional<std::string> version = std::exchange(progress.schema_version, std::nullopt);
  if (std::exchange(progress.announced, layout.since) == layout.since) return {};
  for (std::size_t table = 0; table < layout.tables.size(); ++table) {
    add_frame(relation_frame(layout, table, errand_.vintage));
  }
  VARVE_ASSIGN(const auto migrations,
               migrations_from(errand_.to.db, version ? 0 : progress.lsn.position.t + 1));
  for (const stored::Migration& migration : migrations) {
    if (version && migration.version() <= *version) continue;
    const bool placed = !version || &migration == &migrations.back();
    const Heading heading{++progress.transactions, placed ? progress.sealed_lsn() : "",
                          std::string(kServerOrigin), errand_.to.db.instant(), true};
    OpLogs out;
    out.begin(heading);
    for (sat::SatOpMigrate& migrate : migrate_ops(migration)) {
      sat::SatTransOp op;
      *op.mutable_migrate() = std::move(migrate);
      out.add(op);
    }
    out.commit(heading);
    pieces_.emplace_back(std::move(out));
    migrated_ = !version;
  }
  return {};
}

Status Transfer::plan_difference(const Cancellation& stop) {
  const Stage& to = errand_.to;
  Lsn& lsn = errand_.progress.lsn;
  const bool resumes = errand_.change && errand_.change->kind == ShapeChange::Kind::kResume;
  const T subscribed = resumes ? errand_.change->t : lsn.subscribed;
  std::vector<Leg> legs(1);
  VARVE_ASSIGN(legs[0].from, Stage::at(to.db, lsn.position.t, to.layout));
  VARVE_ASSIGN(legs[0].moves, catch_up(legs[0].from, subscribed, stop));
  std::vector<Lsn::Rows> earlier = std::exchange(lsn.earlier, {});
  for (const Lsn::Rows& rows : earlier) {
    Leg& leg = legs.emplace_back();
    VARVE_ASSIGN(leg.from, Stage::at(to.db, rows.t, to.layout));
    VARVE_ASSIGN(const Holding then, open_holding(leg.from, rows.subscribed, stop));
    VARVE_ASSIGN(leg.moves, difference({leg.from, *then.view}, {to, *errand_.holding.view}, stop));
  }
  const Lsn::Rows latest{lsn.position.t, std::exchange(lsn.subscribed, subscribed)};
  VARVE_ASSIGN(lsn.position, to.db.position(to.t));
  if (earlier.empty() && count_moves(legs[0].moves) == 0 && !errand_.echo && !migrated_) return {};
  if (count_moves(legs[0].moves) > 0) earlier.push_back(latest);
  return add_difference(std::move(legs), std::move(earlier), errand_.echo.get());
}

// Takes the holding from `from` to the errand's stage, and to other subscriptions.
Result<Moves> Transfer::catch_up(const Stage& from, T subscribed, const Cancellation& stop) {
  const Stage& to = errand_.to;
  Holding& holding = errand_.holding;
  const T subscribed_before = errand_.progress.lsn.subscribed;
  VARVE_ASSIGN(const Device device, active_device(to.db, errand_.device));
  if (holding.view && subscribed == subscribed_before && holding.layout == to.layout->since &&
      holding.claims == device.claims) {
    if (from.t == to.t) return Moves();
    VARVE_ASSIGN(const Step step, Step::between(from, to, nullptr));
    VARVE_ASSIGN(std::optional<Moves> moves, holding.view->advance(step, kWorkerBudget));
    if (moves) return *std::move(moves);
    holding.view = nullptr;
  }
  Holding before = std::move(holding);
  VARVE_ASSIGN(holding, open_holding(to, subscribed, stop));
  if (from.t == to.t && subscribed == subscribed_before) return Moves();
  if (!before.view) {
    VARVE_ASSIGN(before, open_holding(from, subscribed_before, stop));
  }
  return difference({from, *before.view}, {to, *holding.view}, stop);
}

Result<Holding> Transfer::open_holding(const Stage& stage, T subscribed,
                                       const Cancellation& stop) const {
  VARVE_ASSIGN(Device device, active_device(stage.db, errand_.device));
  VARVE_ASSIGN(const auto subscriptions, subscriptions_of(stage.db.as_of(subscribed), device));
  Selection selection{.claims = std::move(device.claims)};
  for (const v1::Subscription& subscription : subscriptions) {
    const auto& shapes = subscription.shapes();
    selection.shapes.insert(selection.shapes.end(), shapes.begin(), shapes.end());
  }
  VARVE_ASSIGN(auto view, View::open(stage, selection, errand_.limits, stop));
  std::string key = selection_key(*stage.layout, selection);
  return Holding{std::move(view), std::move(key), std::move(selection.claims), stage.layout->since};
}

Status Transfer::plan_change(const ShapeChange& change, const Cancellation& stop) {
  const Stage& stage = errand_.to;
  Holding& holding = errand_.holding;
  Lsn& lsn = errand_.progress.lsn;
  if (change.uncounted) {
    VARVE_ASSIGN(refused_, is_too_large(stage, {*change.uncounted, holding.claims},
                                        errand_.options.max_snapshot_rows, errand_.limits, stop));
    if (refused_) add_frame(too_large_frame(change, errand_.options.max_snapshot_rows));
    if (refused_) return {};
  }
  VARVE_ASSIGN(Holding after, open_holding(stage, change.t, stop));
  VARVE_ASSIGN(Moves moves, difference({stage, *holding.view}, {stage, *after.view}, stop));
  holding = std::move(after);
  const Lsn::Rows before{stage.t, std::exchange(lsn.subscribed, change.t)};

  // What the device's batch cannot do is done by a transaction, and the batch is left empty. A
  // snapshot's rows, for one, would not replace those that a reset has left.
  const bool subscribes = change.kind == ShapeChange::Kind::kSubscribe;
  const bool old = errand_.vintage == Vintage::kOld;
  const bool bare =
      subscribes ? !lsn.leftovers && all_moves(moves, only_enters)
                 : !old && count_moves(moves) <= kMostBareGones && all_moves(moves, only_goes);
  if (!bare) VARVE_TRY(add_difference({{stage, std::exchange(moves, {})}}, {before}, nullptr));

  if (subscribes) {
    if (old) VARVE_TRY(add_unchanged_parents({stage, *holding.view}, true, moves));
    sat::SatSubsDataBegin begin;
    begin.set_subscription_id(change.ids.front());
    begin.set_lsn(errand_.progress.sealed_lsn());
    add_frame(frame_of(FrameType::kSubsDataBegin, begin));
    for (const std::string& request : change.requests) {
      sat::SatShapeDataBegin shape;
      shape.set_request_id(request);
      shape.set_uuid(request);
      add_frame(frame_of(FrameType::kShapeDataBegin, shape));
      pieces_.emplace_back(RowWriter(stage, stage, std::exchange(moves, {})));
      add_frame(empty_frame(FrameType::kShapeDataEnd));
    }
    add_frame(empty_frame(FrameType::kSubsDataEnd));
  } else if (!old) {
    sat::SatUnsubsDataBegin begin;
    begin.mutable_subscription_ids()->Assign(change.ids.begin(), change.ids.end());
    begin.set_lsn(errand_.progress.sealed_lsn());
    add_frame(frame_of(FrameType::kUnsubsDataBegin, begin));
    pieces_.emplace_back(RowWriter(stage, stage, std::move(moves)));
    add_frame(empty_frame(FrameType::kUnsubsDataEnd));
  }
  return {};
}

void Transfer::add_frame(std::string frame) {
  OpLogs piece;
  piece.add_frame(std::move(frame));
  pieces_.emplace_back(std::move(piece));
}

}  // namespace varve::sync::session
