#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/engine.h"
#include "sync/session/frames.h"
#include "sync/session/loop.h"
#include "sync/view.h"
#include "wire/varve_sync_state.pb.h"

namespace varve::sync::session {

// The loop does nothing that takes more than about this many rows. A worker does that.
inline constexpr std::size_t kLoopBudget = 10'000;

// How a view has moved, with its operations encoded once for all who share it.
class News {
 public:
  News(const Stage& from, const ViewAt& to, Moves moves)
      : from_(from), to_(to), moves_(std::move(moves)) {}

  [[nodiscard]] const Stage& from() const { return from_; }
  // Null if they are too much to send at once. All who ask allow the same number of rows.
  Result<const OpLogs*> ops(Vintage vintage, std::size_t most_rows);
  // The same with an upload's echo; nothing in place of null.
  [[nodiscard]] Result<std::optional<OpLogs>> ops_with(const v1::Upload* echo, Vintage vintage,
                                                       std::size_t most_rows) const;

  Millis instant = 0;
  std::optional<stored::Origin> origin;  // if it is of one transaction, and that is an upload

 private:
  const Stage& from_;
  ViewAt to_;
  Moves moves_;
  std::array<std::optional<std::optional<OpLogs>>, 2> encoded_;  // by vintage
};

// One who follows a view, commit by commit.
class Listener {
 public:
  virtual ~Listener() = default;

  // The channel has moved on, and the view with it. It may leave meanwhile, but not join.
  virtual void hear(News& news) = 0;
  // It has been made to leave, having heard all up to `t`. The view, if given, stands there.
  virtual void dropped(T t, std::unique_ptr<View> view) = 0;
};

// A device's connection.
class Guest {
 public:
  virtual ~Guest() = default;

  // Its user, claims or subscriptions differ at `next`, to which the channel is about to move.
  virtual void device_changes(const Stage& next) = 0;
  virtual void replaced() = 0;
  virtual void channel_failed(const Error& error) = 0;
};

// Follows one database's commits for all of its devices. A commit costs it only the views that
// the commit touches.
// Ownership: guests and listeners must leave before they are destroyed. Threads: the loop's.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  struct Wait {
    T t = 0;
    std::uint64_t number = 0;

    friend auto operator<=>(const Wait&, const Wait&) = default;
  };

  static Result<std::shared_ptr<Channel>> open(engine::Engine& engine, std::string database,
                                               const std::shared_ptr<Loop>& loop);
  Channel(engine::Engine& engine, std::string database, std::shared_ptr<Loop> loop)
      : engine_(engine), database_(std::move(database)), loop_(std::move(loop)) {}

  [[nodiscard]] const std::string& database() const { return database_; }
  [[nodiscard]] const Stage& stage() const { return stage_; }
  Result<Position> position();
  // The datoms that it has read, to tell how much lies between two of its stages.
  [[nodiscard]] std::uint64_t volume() const { return volume_; }
  // An error once the database is gone, rewound or unreadable. Then it never moves again.
  [[nodiscard]] const Status& health() const { return health_; }
  // Posts the task once it has reached `t`, or failed.
  Wait when_at(T t, Loop::Task task);
  // Drops the task, unless it has been posted.
  void cancel(const Wait& wait) { waiting_.erase(wait); }

  // An earlier guest of that device is replaced.
  void admit(const std::string& device, Guest& guest);
  void dismiss(const std::string& device, const Guest& guest);

  // The view stands at stage(). One with the same key is shared instead, if there is one.
  void join(Listener& listener, const std::string& key, std::unique_ptr<View> view);
  // Returns the view, if nobody else follows it.
  std::unique_ptr<View> leave(Listener& listener);
  [[nodiscard]] View& view_of(Listener& listener) const;

 private:
  struct Group {
    std::string key;
    std::unique_ptr<View> view;
    std::vector<Listener*> listeners;
  };
  struct Seat {
    std::shared_ptr<Group> group;
    std::size_t place = 0;  // in its listeners
  };

  void wake();
  Status read_log();
  Status take(const Transaction& transaction);
  Status step_to(T t, Millis instant, const Transaction* only, const stored::Origin* origin);
  void drop(const Group& group, T t, bool keep_view);

  engine::Engine& engine_;
  std::string database_;
  std::shared_ptr<Loop> loop_;
  DatabaseId id_{};
  Stage stage_;
  std::optional<Position> position_;  // of an earlier stage, perhaps
  std::uint64_t volume_ = 0;
  Status health_;
  std::map<Wait, Loop::Task> waiting_;
  std::uint64_t waits_begun_ = 0;
  std::unordered_map<std::string, Guest*> guests_;
  std::unordered_map<std::string_view, std::shared_ptr<Group>> groups_;  // by their keys
  std::unordered_map<const View*, std::shared_ptr<Group>> groups_by_view_;
  std::unordered_map<const Listener*, Seat> seats_;
  std::unique_ptr<Interests> interests_ = std::make_unique<Interests>();
  std::function<void()> poke_;  // has the loop call wake(), once however often it is called
  std::unique_ptr<engine::Watch> watch_;
};

}  // namespace varve::sync::session
