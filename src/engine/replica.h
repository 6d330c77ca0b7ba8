#pragma once

#include <functional>
#include <memory>
#include <string>

#include "blob/store.h"
#include "engine/engine.h"
#include "engine/recovery.h"
#include "engine/replay.h"
#include "journal/journal.h"

namespace varve::engine {

// An engine on a journal and a store that other servers share. It follows the records that it is
// given, and for spells is their writer. Its snapshots and watches carry on through either change.
// Threads: one at a time; the engine itself, any.
class Replica {
 public:
  // It has no databases until the first publish(). `place` names the journal in errors.
  static Result<std::unique_ptr<Replica>> open(std::unique_ptr<blob::Store> store,
                                               const Options& options, std::string place);

  [[nodiscard]] Engine& engine() { return *engine_; }

  // While it follows, committed records go here.
  [[nodiscard]] Replay& replay() { return replay_; }
  // Shows readers all of those records, or fails and shows them nothing new.
  Status publish(OnDamage on_damage);

  // `journal` holds exactly what has been published.
  void lead(std::shared_ptr<journal::Journal> journal);
  // Answers the writes that it has taken, and refuses later ones with Code::kNoLeader.
  void end_writes();
  // Once the journal has refused a write or ended. `acknowledged` gives the last index of the
  // appends that succeeded, after which records are wanted again.
  void follow(const std::function<journal::LogIndex()>& acknowledged);

 private:
  Replica(std::unique_ptr<Engine> engine, std::string place);

  std::unique_ptr<Engine> engine_;
  Replay replay_;
};

}  // namespace varve::engine
