#include "sink/runtime.h"

#include <fmt/core.h>

#include <algorithm>

#include "sink/handshake.h"
#include "sink/layout.h"
#include "sink/specs.h"

namespace varve::sink {
namespace {

// Warehouses' connectors put commits off on purpose, for as long as their users like.
constexpr Millis kLongestSchedule = Millis{25} * 3600 * 1000;
constexpr T kLongestStride = 1'000'000;

Result<bool> in_history(const Db& db, const Checkpoint& checkpoint) {
  return db.has_passed({TimelineId{checkpoint.timeline()}, checkpoint.t()});
}

bool has_deltas(const Layout& layout) {
  return std::ranges::any_of(layout.bindings(),
                             [](const Layout::Binding& one) { return one.selection().delta(); });
}

bool alters_tables(const Layout& next, const Layout& last) {
  return std::ranges::any_of(next.bindings(), &Layout::Binding::unapplied) ||
         next.SerializeAsString() != last.SerializeAsString();
}

}  // namespace

Result<Runtime::Step> Runtime::step() {
  Result<Step> step = advance();
  if (step) return step;
  if (step.error().code == Code::kTimeout) ++timeouts_;
  Error error = unsealed_.redacted(with_remedy(std::move(step).error()));
  close();
  return std::unexpected(std::move(error));
}

std::optional<T> Runtime::reached() const {
  return checkpoint_.whole() ? std::optional<T>(checkpoint_.t()) : std::nullopt;
}

Result<Runtime::Step> Runtime::advance() {
  VARVE_ASSIGN(engine::SnapshotPtr snapshot, sink_.snapshot());
  VARVE_ASSIGN(const bool is_open, transactor_ ? follow_schema(snapshot->db) : Result<bool>(false));
  if (!is_open) {
    snapshot.reset();
    close();
    VARVE_TRY(open());
    return Step::kOpened;
  }
  const auto bindings = static_cast<std::uint32_t>(transactor_->layout().bindings_size());
  const bool must_commit = !checkpoint_.whole() || checkpoint_.completed() < bindings ||
                           transactor_->progress().has_attempted();
  basis_ = snapshot->db.basis();
  if (!must_commit && checkpoint_.t() == basis_) {
    VARVE_TRY(transactor_->check_idle());
    return Step::kIdle;
  }
  VARVE_ASSIGN(Batch batch,
               checkpoint_.whole() ? next_changes(*snapshot) : next_snapshot_batch(snapshot->db));
  // A slow destination must not keep old versions alive.
  snapshot.reset();
  batch.end.set_begun(bindings);
  batch.end.set_completed(batch.end.whole() ? bindings : 0);
  const bool commits =
      must_commit || batch.count > 0 ||
      batch.end.t() > transactor_->progress().checkpoint().t() + options_.most_unsent;
  VARVE_TRY(commits ? transactor_->commit(checkpoint_, batch) : transactor_->check_idle());
  checkpoint_ = batch.end;
  if (commits) timeouts_ = 0;
  return commits ? Step::kCommitted : Step::kAdvanced;
}

Status Runtime::open() {
  const v1::SinkSettings& settings = sink_.definition.settings();
  const Patience patience = Patience::of(sink_, stop_, timeouts_);
  VARVE_ASSIGN(unsealed_, unseal(settings, sink_.outside));
  Handshake handshake(sink_, patience);
  VARVE_ASSIGN(traits_, handshake.spec());
  options_.own_connector = traits_.own;

  VARVE_ASSIGN(const Layout last, sink_.layout());
  VARVE_ASSIGN(Progress progress, sink_.progress());
  VARVE_ASSIGN(engine::SnapshotPtr snapshot, sink_.snapshot());
  VARVE_ASSIGN(Layout layout, plan_layout(sink_, traits_, snapshot->db, last));
  const Schema schema = std::exchange(snapshot, nullptr)->db.schema();
  VARVE_TRY(handshake.validate(layout, last, unsealed_.config_json));
  if (traits_.own && alters_tables(layout, last)) {
    VARVE_TRY(check_resumable(patience, layout, progress));
  }
  VARVE_TRY(handshake.apply(layout, last, unsealed_, progress));

  // An Open fences whoever writes there, which must not be a rightful successor.
  VARVE_TRY(sink_.confirm_lead());
  materialize::Response::Opened opened;
  VARVE_ASSIGN(Session session, handshake.open(open_request(sink_, layout, unsealed_.config_json,
                                                            progress.connector_state()),
                                               opened));
  VARVE_TRY(sink_.confirm_lead());
  VARVE_ASSIGN(const Checkpoint from, resume(opened, layout, progress));
  if (opened.has_runtime_checkpoint()) progress.clear_attempted();

  const bool prompt = traits_.own || settings.timeout_ms() != 0;
  source_ = std::make_unique<const Source>(layout, schema, options_);
  transactor_ = std::make_unique<Transactor>(
      sink_, std::move(layout), std::move(progress), std::move(session),
      Transactor::Options{.loads = !traits_.own || opened.disable_load_optimization(),
                          .keeps_checkpoint = opened.has_runtime_checkpoint(),
                          .any_order = traits_.own,
                          .commit_patience = prompt ? patience.silence : kLongestSchedule});
  VARVE_TRY(transactor_->acknowledge());
  checkpoint_ = from;
  stride_ = kLongestStride;
  return {};
}

Status Runtime::check_resumable(Patience patience, const Layout& layout, const Progress& progress) {
  // Without bindings, no rows follow the checkpoint.
  materialize::Request request = open_request(sink_, Layout(), unsealed_.config_json, "{}");
  request.set_internal("read");
  materialize::Response::Opened opened;
  VARVE_TRY(Handshake(sink_, patience).open(request, opened));
  VARVE_TRY(sink_.confirm_lead());
  VARVE_TRY(resume(opened, layout, progress));
  return {};
}

Result<Checkpoint> Runtime::resume(const materialize::Response::Opened& opened,
                                   const Layout& layout, const Progress& progress) {
  VARVE_ASSIGN(const engine::SnapshotPtr snapshot, sink_.snapshot());
  std::optional<Checkpoint> found;
  if (opened.has_runtime_checkpoint()) {
    VARVE_ASSIGN(found, from_runtime_checkpoint(opened.runtime_checkpoint()));
  } else if (progress.has_checkpoint()) {
    found = progress.checkpoint();
  }
  if (!found) return start_snapshot(snapshot->db, progress);

  const Definition& definition = sink_.definition;
  const bool ours = found->run() == definition.run();
  const bool starting = !ours && !progress.acknowledged();
  if (starting && definition.backfill() > 0) return start_snapshot(snapshot->db, progress);
  VARVE_ASSIGN(const bool passed, in_history(snapshot->db, *found));
  if (passed && ours) return *found;
  // An earlier sink of this name left it. A snapshot brings back its rows, but not its deltas.
  const bool inherited = passed && starting && found->run() != 0;
  if (inherited && !has_deltas(layout)) return start_snapshot(snapshot->db, progress);
  checkpoint_.Clear();
  if (inherited) {
    return sink_.needs_backfill(
        "the destination holds an earlier sink's changes, which starting over would erase");
  }
  if (passed) return sink_.needs_backfill("another sink has written to the destination");
  return sink_.needs_backfill(fmt::format(
      "the destination is at t {} of another timeline, which this database has not been through",
      found->t()));
}

Result<Checkpoint> Runtime::start_snapshot(const Db& db, const Progress& progress) const {
  const bool again = progress.has_attempted();
  VARVE_ASSIGN(const Position position, db.position(again ? progress.attempted().t() : db.basis()));
  Checkpoint start;
  start.set_format(kFormat);
  start.set_run(sink_.definition.run());
  start.set_timeline(raw(position.timeline));
  start.set_t(position.t);
  start.set_began(again ? progress.attempted().began()
                        : std::max(sink_.engine.options().clock->now(), db.instant()) + 1);
  return start;
}

Result<bool> Runtime::follow_schema(const Db& db) {
  if (db.schema().last_change() == source_->schema_change()) return true;
  const Layout& layout = transactor_->layout();
  VARVE_ASSIGN(const Layout planned, plan_layout(sink_, traits_, db, layout));
  if (planned.SerializeAsString() != layout.SerializeAsString()) return false;
  read_ahead_ = {};
  source_ = std::make_unique<const Source>(layout, db.schema(), options_);
  return true;
}

Result<Batch> Runtime::next_snapshot_batch(const Db& db) {
  VARVE_ASSIGN(Batch batch,
               read_ahead_.valid() ? read_ahead_.get() : source_->snapshot(db, checkpoint_, stop_));
  if (!batch.end.whole() && sink_.engine.options().threads) {
    read_ahead_ = std::async(
        std::launch::async, [this, held = std::optional(db), from = batch.end]() mutable {
          return source_->snapshot(*std::exchange(held, std::nullopt), from, stop_);
        });
  }
  return batch;
}

Result<Batch> Runtime::next_changes(const engine::Snapshot& snapshot) {
  const Progress& progress = transactor_->progress();
  const bool again = progress.has_attempted();
  const T from = checkpoint_.t();
  while (!stop_.cancelled()) {
    const T to = again ? progress.attempted().t() : std::min(snapshot.db.basis(), from + stride_);
    VARVE_ASSIGN(std::optional<Batch> batch, source_->changes(snapshot, checkpoint_, to, again));
    if (!batch) {
      stride_ = (to - from) / 2;
      continue;
    }
    if (batch->memory() < options_.batch_bytes / 2) stride_ = std::min(2 * stride_, kLongestStride);
    return *std::move(batch);
  }
  return fail(Code::kCancelled, "the sink was interrupted");
}

void Runtime::close() {
  read_ahead_ = {};
  transactor_.reset();
}

Error Runtime::with_remedy(Error error) const {
  if (!is_permanent(error.code) || !error.remedy.empty() || error.cause.contains("varve sink")) {
    return error;
  }
  // Only a sum of changes, sent afresh, can leave out a value that has since been corrected.
  const bool can_skip = checkpoint_.whole() && !sink_.definition.settings().delta() &&
                        error.code != Code::kLimit &&
                        !(transactor_ && transactor_->progress().has_attempted());
  error.remedy = fmt::format("correct that, and run `varve sink {} {} {}`",
                             can_skip ? "resume" : "backfill", sink_.database, sink_.name);
  return error;
}

}  // namespace varve::sink
