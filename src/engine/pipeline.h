#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/error.h"
#include "engine/ledger.h"
#include "engine/published.h"
#include "journal/journal.h"

namespace varve::engine {

// Whether a write failed because this server has stopped leading its cluster.
inline bool is_deposed(const Error& error) {
  return error.code == Code::kNoLeader || error.code == Code::kInDoubt;
}

// One call's passage through the pipeline.
class Job {
 public:
  // `writes` is how many of users' writes it carries. One with none overtakes those that wait.
  explicit Job(std::size_t writes) : writes_(writes) {}
  virtual ~Job() = default;

  // False holds up this job and the writes behind it, until Pipeline::reconsider. It must be quick.
  [[nodiscard]] virtual bool is_ready(const Ledger& /*ledger*/) const { return true; }
  virtual void stage(Ledger& ledger) = 0;
  // Called once: with success when all that stage() saw and did is durable and published, else with
  // the reason why none of it counts. It may not have been staged then.
  virtual void finish(const Status& outcome) = 0;

 private:
  friend class Pipeline;
  std::size_t writes_;
  bool finished_ = false;
};

// Group commit. Jobs are staged on the ledger in order, and then flushed: appended to the journal
// with one sync, published and answered. Staging and flushing are roles that any thread may take,
// so one batch is staged while another is flushed, and a lone caller does both itself.
// Threads: any.
class Pipeline {
 public:
  struct Counters {
    std::uint64_t queued_writes = 0;
    std::uint64_t syncs = 0;
    std::uint64_t epoch = 0;
    std::optional<Error> trouble;  // if the last append failed
  };

  // The journal has been replayed to the published state.
  Pipeline(journal::Journal& journal, Published& published, const Options& options);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  // With `can_commit`, a lone write wakes no thread. It then returns true, and the caller must soon
  // call take_turn.
  bool submit(const std::shared_ptr<Job>& job, bool can_commit = false);
  // Commits that write on this thread if `here`, and it is still alone. Otherwise hands it over.
  void take_turn(bool here);
  // Returns when the job has finished.
  void run(const std::shared_ptr<Job>& job);
  // Runs `change` as a job with no writes.
  Status control(const std::function<Status(Ledger&)>& change);
  // Calls `use` between two batches, when the published state is exactly what the journal holds.
  Status with_journal(const std::function<Status(journal::Journal&)>& use);

  // Asks a job that was not ready again.
  void reconsider();
  // Finishes the queued writes, ready or not, and refuses later ones, for `reason` if given.
  void end_writes(std::optional<Error> reason = {});
  // Finalizes the journal, and refuses everything afterwards.
  Status close();

  [[nodiscard]] Counters counters() const;
  [[nodiscard]] std::uint64_t journal_bytes() const { return journal_bytes_; }
  [[nodiscard]] std::uint64_t journal_segments() const { return journal_segments_; }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Jobs = std::vector<std::shared_ptr<Job>>;

  [[nodiscard]] Status admit(const Job& job) const;
  bool enqueue(const std::shared_ptr<Job>& job, Lock& lock);
  std::shared_ptr<Job> next_job();
  void work_until(Lock& lock, const std::function<bool()>& done);
  void serve();
  bool step(Lock& lock);
  bool stage(Lock& lock);
  bool flush(Lock& lock);
  State publish(State changes, std::optional<DatabaseId> unsettled);
  Jobs roll_back(const Error& error, bool is_stager, Lock& lock);
  void release_journal(const Status& outcome);
  [[nodiscard]] bool has_work() const;

  journal::Journal& journal_;
  Published& published_;
  const Options& options_;
  Ledger ledger_;  // the stager's; anyone's who holds the mutex while there is none
  std::atomic<std::uint64_t> journal_bytes_ = 0;
  std::atomic<std::uint64_t> journal_segments_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable callers_;
  std::condition_variable servers_;
  std::deque<std::shared_ptr<Job>> controls_;
  std::deque<std::shared_ptr<Job>> writes_;
  Jobs staged_;
  std::size_t staged_writes_ = 0;
  std::size_t unanswered_writes_ = 0;
  bool staging_ = false;
  bool flushing_ = false;
  bool rolling_back_ = false;
  std::size_t wanting_journal_ = 0;
  bool writes_ended_ = false;
  bool closed_ = false;
  Error refusal_ = {Code::kUnavailable, "the database is shutting down"};
  std::optional<Error> broken_;  // the journal's fate is unknown, so nothing more is acknowledged
  Counters counters_;
  std::vector<std::jthread> threads_;
};

}  // namespace varve::engine
