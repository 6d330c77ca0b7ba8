#include "sync/session/channel.h"

#include <algorithm>
#include <atomic>

#include "sync/devices.h"
#include "sync/session/echo.h"
#include "sync/session/row_writer.h"
#include "sync/session/triggers.h"

namespace varve::sync::session {
namespace {

constexpr std::size_t kMostNewsBytes = 2 * kMiB;
// Sockets get a turn after this many steps. With more transactions than this to go, those that
// concern no device are taken together, so that a busy database is not followed ever later.
constexpr std::size_t kStepsInTurn = 64;
constexpr std::size_t kMostJointDatoms = 16'384;

}  // namespace

Result<const OpLogs*> News::ops(Vintage vintage, std::size_t most_rows) {
  auto& encoded = encoded_[raw(vintage)];
  if (!encoded) {
    VARVE_ASSIGN(encoded.emplace(), ops_with(nullptr, vintage, most_rows));
  }
  return *encoded ? &**encoded : nullptr;
}

Result<std::optional<OpLogs>> News::ops_with(const v1::Upload* echo, Vintage vintage,
                                             std::size_t most_rows) const {
  const auto touched = static_cast<std::size_t>(echo != nullptr ? echo->ops_size() : 0);
  if (count_moves(moves_) + touched > std::min(most_rows, kLoopBudget)) return std::nullopt;
  Moves moves = moves_;
  EchoOps echoed;
  if (echo != nullptr) {
    VARVE_ASSIGN(auto added, add_echo(*echo, from_, to_, vintage, most_rows, kLoopBudget, moves));
    if (!added || count_moves(moves) > std::min(most_rows, kLoopBudget)) return std::nullopt;
    echoed = *std::move(added);
  }
  OpLogs last = echoed.all();
  if (vintage == Vintage::kOld) {
    VARVE_TRY(add_unchanged_parents(to_, false, moves));
    last.append(mute_descendants(*from_.layout, *to_.stage.layout, moves, echoed.losing));
  }
  RowWriter writer(from_, to_.stage, std::move(moves));
  OpLogs ops;
  VARVE_TRY(writer.write(ops, kMostNewsBytes));
  if (!writer.done()) return std::nullopt;
  ops.append(last);
  return ops;
}

Result<std::shared_ptr<Channel>> Channel::open(engine::Engine& engine, std::string database,
                                               const std::shared_ptr<Loop>& loop) {
  auto channel = std::make_shared<Channel>(engine, std::move(database), loop);
  const auto poked = std::make_shared<std::atomic<bool>>();
  const auto wake = relay(loop, std::weak_ptr(channel), [poked](Channel& self) {
    *poked = false;
    self.wake();
  });
  channel->poke_ = [poked, wake] {
    if (!poked->exchange(true)) wake();
  };
  VARVE_ASSIGN(const engine::SnapshotPtr snapshot, engine.snapshot(channel->database_));
  VARVE_ASSIGN(channel->watch_, engine.watch(channel->database_, channel->poke_));
  VARVE_ASSIGN(channel->stage_, Stage::at(snapshot->db, snapshot->db.basis()));
  channel->id_ = snapshot->id;
  channel->poke_();  // for what came before the watch
  return channel;
}

Result<Position> Channel::position() {
  if (!position_ || position_->t != stage_.t) {
    VARVE_ASSIGN(position_, stage_.db.position(stage_.t));
  }
  return *position_;
}

Channel::Wait Channel::when_at(T t, Loop::Task task) {
  const Wait wait{t, ++waits_begun_};
  if (t <= stage_.t || !health_) {
    loop_->post(std::move(task));
  } else {
    waiting_.emplace(wait, std::move(task));
  }
  return wait;
}

void Channel::admit(const std::string& device, Guest& guest) {
  if (Guest* earlier = std::exchange(guests_[device], &guest)) earlier->replaced();
}

void Channel::dismiss(const std::string& device, const Guest& guest) {
  const auto found = guests_.find(device);
  if (found != guests_.end() && found->second == &guest) guests_.erase(found);
}

void Channel::join(Listener& listener, const std::string& key, std::unique_ptr<View> view) {
  auto found = groups_.find(key);
  if (found == groups_.end()) {
    const auto group = std::make_shared<Group>(Group{key, std::move(view)});
    interests_->put(*group->view);
    groups_by_view_.emplace(group->view.get(), group);
    found = groups_.emplace(group->key, group).first;
  }
  seats_.emplace(&listener, Seat{found->second, found->second->listeners.size()});
  found->second->listeners.push_back(&listener);
}

std::unique_ptr<View> Channel::leave(Listener& listener) {
  const auto [group, place] = std::move(seats_.extract(&listener).mapped());
  Listener* last = group->listeners.back();
  group->listeners[place] = last;
  group->listeners.pop_back();
  if (last != &listener) seats_.at(last).place = place;
  if (!group->listeners.empty()) return nullptr;
  interests_->remove(*group->view);
  groups_by_view_.erase(group->view.get());
  groups_.erase(group->key);
  return std::move(group->view);
}

View& Channel::view_of(Listener& listener) const { return *seats_.at(&listener).group->view; }

void Channel::wake() {
  if (!health_) return;
  health_ = read_log();
  while (!waiting_.empty() && (!health_ || waiting_.begin()->first.t <= stage_.t)) {
    loop_->post(std::move(waiting_.extract(waiting_.begin()).mapped()));
  }
  if (health_) return;
  for (const auto& [device, guest] : std::exchange(guests_, {})) {
    guest->channel_failed(health_.error());
  }
}

Status Channel::read_log() {
  VARVE_ASSIGN(const engine::SnapshotPtr snapshot, engine_.snapshot(database_));
  VARVE_ASSIGN(const Position here, position());
  VARVE_ASSIGN(const bool passed, snapshot->db.has_passed(here));
  if (snapshot->id != id_ || !passed) return fail(Code::kUnavailable, "the database was replaced");
  stage_.db = snapshot->db.as_of(stage_.t);

  const T basis = snapshot->db.basis();
  log::Feed feed(*snapshot->log, stage_.t + 1, log::Hidden::kIncluded);
  for (std::size_t steps = 0; stage_.t < basis; ++steps) {
    if (steps == kStepsInTurn) {
      poke_();
      break;
    }
    const Transaction* next = nullptr;
    Millis instant = 0;
    for (const std::uint64_t before = volume_;; instant = next->instant) {
      VARVE_ASSIGN(next, feed.next());
      if (next == nullptr) return fail(Code::kDamaged, "the log ends before the database does");
      volume_ += next->datoms.size();
      VARVE_ASSIGN(const auto origin, origin_of(*next));
      const bool behind = basis - next->t > kStepsInTurn;
      if (!behind || origin || changes_layout(*next) || volume_ - before > kMostJointDatoms) break;
    }
    if (next->t > stage_.t + 1) VARVE_TRY(step_to(next->t - 1, instant, nullptr, nullptr));
    VARVE_TRY(take(*next));
  }
  return {};
}

Status Channel::take(const Transaction& transaction) {
  if (changes_layout(transaction)) {
    while (!groups_.empty()) drop(*std::shared_ptr(groups_.begin()->second), stage_.t, true);
    interests_ = std::make_unique<Interests>();
    VARVE_ASSIGN(stage_, Stage::at(stage_.db, transaction.t, stage_.layout));
    return {};
  }
  VARVE_ASSIGN(const std::optional<stored::Origin> origin, origin_of(transaction));
  if (!origin || origin->has_upload()) {
    return step_to(transaction.t, transaction.instant, &transaction, origin ? &*origin : nullptr);
  }
  // It changes no row.
  Stage next = stage_.moved_to(transaction.t);
  if (const auto guest = guests_.find(origin->device()); guest != guests_.end()) {
    guest->second->device_changes(next);
  }
  stage_ = std::move(next);
  return {};
}

Status Channel::step_to(T t, Millis instant, const Transaction* only,
                        const stored::Origin* origin) {
  const Stage from = std::exchange(stage_, stage_.moved_to(t));
  if (groups_.empty()) return {};
  VARVE_ASSIGN(const Step step, Step::between(from, stage_, only));
  VARVE_ASSIGN(const std::vector<View*> touched, interests_->touched_by(step));
  for (View* view : touched) {
    const std::shared_ptr<Group> group = groups_by_view_.at(view);
    Result<std::optional<Moves>> moves = view->advance(step, kLoopBudget);
    if (!moves || !*moves) {
      // If the fault lasts, each finds it on catching up, and other views are none the worse.
      drop(*group, from.t, false);
      continue;
    }
    interests_->put(*view);
    if (count_moves(**moves) == 0) continue;
    News news(from, {stage_, *view}, **std::move(moves));
    news.instant = instant;
    if (origin != nullptr) news.origin = *origin;
    for (Listener* listener : std::vector(group->listeners)) listener->hear(news);
  }
  return {};
}

void Channel::drop(const Group& group, T t, bool keep_view) {
  while (!group.listeners.empty()) {
    Listener& listener = *group.listeners.back();
    std::unique_ptr<View> view = leave(listener);
    listener.dropped(t, keep_view ? std::move(view) : nullptr);
  }
}

}  // namespace varve::sync::session
