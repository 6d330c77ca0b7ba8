#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "journal/node/node.h"
#include "journal/node/segments.h"

namespace varve::journal::node {

// Hadoop's txids are signed, and this leaves room to count on.
inline constexpr LogIndex kHighestIndex{std::uint64_t{1} << 62};

// What the holder of an epoch sends with each call.
struct Caller {
  std::uint64_t epoch = 0;
  std::int64_t serial = 0;
  std::optional<std::int64_t> committed;
};

struct Prepared {
  std::optional<Segment> segment;
  std::uint64_t writer_epoch = 0;
  std::int64_t committed = kNoTxid;
};

struct Manifest {
  std::vector<Segment> segments;
  std::int64_t committed = kNoTxid;
};

// One node's part in one journal: the protocol's rules. Indexes given to it are at most
// kHighestIndex.
//
// Changes take turns, and none keeps its turn while it waits for the network. Reads take a turn
// only when a file is not what the catalog says. Threads: any.
class Replica {
 public:
  // `options` must outlive it.
  Replica(std::string name, const std::string& folder, const NodeOptions& options);

  // Locks and loads the folder. If only the loading fails, every call but format gives the reason.
  Status open();

  // Writing.
  Outcome<std::uint64_t> promised_epoch();
  Outcome<> start_segment(const Caller& caller, LogIndex first, std::int32_t layout,
                          std::vector<std::string> peers);
  Outcome<> journal(const Caller& caller, LogIndex segment, LogIndex first, std::uint32_t count,
                    std::string frames);
  Outcome<> heartbeat(const Caller& caller);
  Outcome<> finalize_segment(const Caller& caller, LogIndex first, LogIndex last);
  Outcome<> purge(const Caller& caller, LogIndex keep_from);

  // Recovery. A new epoch is told where the newest segment with a record begins.
  Outcome<std::optional<LogIndex>> new_epoch(const Identity& identity, std::uint64_t epoch);
  Outcome<Prepared> prepare_recovery(const Caller& caller, LogIndex first);
  Outcome<> accept_recovery(const Caller& caller, LogIndex first, LogIndex last,
                            const std::string& url);

  // Reading.
  [[nodiscard]] Outcome<Version> version() const;
  [[nodiscard]] Outcome<Manifest> manifest(LogIndex since, bool in_progress_ok) const;
  Outcome<Edits> edits(LogIndex since, std::uint32_t wanted);
  Result<SegmentFile> segment(const SegmentQuery& query);

  // Formatting, and a NameNode's upgrades.
  Outcome<> format(const Version& version, bool force);
  Outcome<> begin_upgrade();
  Outcome<> complete_upgrade(std::int32_t layout, std::int64_t created);
  Outcome<> finalize_upgrade();
  Outcome<bool> can_roll_back(std::int32_t layout);
  Outcome<> roll_back();
  Outcome<> discard_segments(LogIndex from);

  // Threads: one at a time.
  void repair(const Cancellation& stop);

 private:
  // Runs `change` in its turn, if the journal is formatted and its disk has not failed.
  template <typename Change>
  auto in_turn(const Change& change) -> decltype(change()) {
    const std::scoped_lock lock(turn_);
    VARVE_TRY(check_usable());
    auto outcome = change();
    if (!outcome) notice(outcome.error().error);
    return outcome;
  }

  // These need the turn.
  Status load();
  Status reload();
  [[nodiscard]] Outcome<> check_usable() const;
  void notice(const Error& error);
  Outcome<> admit(const Caller& caller);
  [[nodiscard]] Outcome<> check_epoch(std::uint64_t epoch) const;
  Status promise(std::uint64_t epoch);
  [[nodiscard]] Outcome<> check_replaceable(const Segment& old, std::uint64_t epoch) const;
  void note_progress();
  void note_committed();
  Result<std::optional<Segment>> verify(LogIndex first);
  Outcome<bool> accept_own_copy(LogIndex first, LogIndex last);
  [[nodiscard]] bool lacks(LogIndex first, LogIndex last) const;
  [[nodiscard]] bool has_gap() const;

  // These take it when they need it.
  Outcome<> recheck(LogIndex first);
  Outcome<bool> read_stretch(Edits& edits);
  Result<SegmentFile> open_verified(const Segment& segment);
  void scrub(bool round_is_due);
  void consult_peers(const std::vector<std::string>& peers, const Cancellation& stop);
  void fetch_listed(const std::string& peer, const std::string& response, const Cancellation& stop);
  Outcome<> fetch_missing(const std::string& url, LogIndex first, LogIndex last,
                          const Cancellation& stop);
  Status fetch(Download& download, const std::string& url, const Cancellation& stop);
  std::string scratch_path();

  const std::string name_;
  const NodeOptions& options_;
  Catalog catalog_;
  std::atomic<std::uint64_t> downloads_ = 0;
  std::atomic<bool> repair_wanted_ = true;

  std::mutex turn_;
  Folder folder_;
  Segments segments_;
  std::optional<Error> failure_;
  std::uint64_t promised_epoch_ = 0;
  std::uint64_t writer_epoch_ = 0;
  std::int64_t serial_ = -1;
  Progress progress_;
  // Rises when the journal's history is replaced, so that downloads from before are dropped.
  std::uint64_t history_ = 0;
  // Peers may still have what was discarded here, until a writer starts a segment.
  bool rewound_ = false;
  std::vector<std::string> writers_peers_;

  // Only repair() uses these.
  Millis next_round_ = 0;
  Millis round_pause_ = 0;
  Millis next_scrub_ = 0;
  LogIndex scrubbed_{};
};

}  // namespace varve::journal::node
