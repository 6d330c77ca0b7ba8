#include "engine/pipeline.h"

#include <fmt/format.h>

#include "base/logging.h"
#include "base/metrics.h"

namespace varve::engine {
namespace {

constexpr std::size_t kBatchBytes = 8 * kMiB;
// Fewer writes than this are staged sooner than a second thread is woken for them.
constexpr std::size_t kWorthAThread = 48;
// So many go to an idle journal at once, so that their callers prepare more while the rest are
// staged.
constexpr std::size_t kWorthASync = 256;

// Made on first use, so that a process which never writes shows none of them.
struct PipelineMeters {
  template <typename Series>
  static Series only(std::string_view name, std::string_view help) {
    return metrics::Family<Series>(name, help).with();
  }

  void note_stall(bool now) {
    if (is_stalled.load(std::memory_order_relaxed) == now) return;
    is_stalled = now;
    stalled.set(now);
    if (now) stalls.add();
  }

  const metrics::Histogram sync_seconds = only<metrics::Histogram>(
      "varve_journal_sync_duration_seconds", "How long a batch of commits took to become durable");
  const metrics::Counter failures =
      only<metrics::Counter>("varve_journal_failures_total", "Batches that the journal refused");
  const metrics::Gauge journal_bytes =
      only<metrics::Gauge>("varve_journal_bytes", "Journal that a checkpoint has yet to purge");
  const metrics::Gauge stalled = only<metrics::Gauge>(
      "varve_writes_stalled", "Whether writes are waiting for indexing, merging or a checkpoint");
  const metrics::Counter stalls =
      only<metrics::Counter>("varve_write_stalls_total", "How often they began to");
  std::atomic<bool> is_stalled = false;
};

PipelineMeters& pipeline_meters() {
  static PipelineMeters meters;
  return meters;
}

class ControlJob final : public Job {
 public:
  explicit ControlJob(const std::function<Status(Ledger&)>& change) : Job(0), change_(change) {}

  void stage(Ledger& ledger) override { result = change_(ledger); }
  void finish(const Status& outcome) override {
    if (!outcome) result = outcome;
  }

  Status result;

 private:
  const std::function<Status(Ledger&)>& change_;
};

// What a failed batch means for the writes behind it, which never reached the journal.
Error for_later_writes(const Error& error) {
  if (error.code != Code::kInDoubt) return error;
  return {Code::kNoLeader, "this server has lost the journal's majority"};
}

}  // namespace

Pipeline::Pipeline(journal::Journal& journal, Published& published, const Options& options)
    : journal_(journal),
      published_(published),
      options_(options),
      ledger_(published.state(), options) {
  release_journal({});
  for (int role = 0; options.threads && role < 2; ++role)
    threads_.emplace_back([this] { serve(); });
}

Pipeline::~Pipeline() { std::ignore = close(); }

bool Pipeline::submit(const std::shared_ptr<Job>& job, bool can_commit) {
  if (!options_.threads) {
    run(job);
    return false;
  }
  Lock lock(mutex_);
  if (!enqueue(job, lock)) return false;
  if (can_commit && unanswered_writes_ == 1 && !staging_ && !flushing_) return true;
  // Whoever has a role looks at the queue afterwards.
  const bool wake = !staging_ && (!flushing_ || counters_.queued_writes >= kWorthAThread);
  lock.unlock();
  if (wake) servers_.notify_one();
  return false;
}

void Pipeline::take_turn(bool here) {
  Lock lock(mutex_);
  if (here && unanswered_writes_ == 1) step(lock);
  if (has_work()) servers_.notify_one();
}

void Pipeline::run(const std::shared_ptr<Job>& job) {
  Lock lock(mutex_);
  if (enqueue(job, lock)) work_until(lock, [&] { return job->finished_; });
}

Status Pipeline::control(const std::function<Status(Ledger&)>& change) {
  const auto job = std::make_shared<ControlJob>(change);
  run(job);
  return std::move(job->result);
}

Status Pipeline::with_journal(const std::function<Status(journal::Journal&)>& use) {
  Lock lock(mutex_);
  ++wanting_journal_;
  callers_.wait(lock, [this] { return !flushing_; });
  --wanting_journal_;
  if (broken_ || closed_) {
    callers_.notify_all();  // a flush may have given way to this call
    servers_.notify_one();
    return std::unexpected(broken_.value_or(refusal_));
  }
  flushing_ = true;
  lock.unlock();
  Status outcome = use(journal_);
  lock.lock();
  release_journal({});
  if (has_work()) servers_.notify_one();
  return outcome;
}

void Pipeline::reconsider() {
  const Lock lock(mutex_);
  if (!writes_.empty() && !staging_ && !flushing_) servers_.notify_one();
}

void Pipeline::end_writes(std::optional<Error> reason) {
  Lock lock(mutex_);
  writes_ended_ = true;
  if (reason) refusal_ = *std::move(reason);
  work_until(lock, [this] { return unanswered_writes_ == 0; });
}

Status Pipeline::close() {
  Lock lock(mutex_);
  if (closed_) return {};
  writes_ended_ = closed_ = true;
  work_until(lock, [this] { return !has_work() && !staging_ && !flushing_; });
  lock.unlock();
  servers_.notify_all();
  threads_.clear();
  ledger_.reset({});
  if (broken_) return std::unexpected(*broken_);
  VARVE_TRY(journal_.finalize());
  return {};
}

Pipeline::Counters Pipeline::counters() const {
  const Lock lock(mutex_);
  return counters_;
}

Status Pipeline::admit(const Job& job) const {
  if (closed_ || (writes_ended_ && job.writes_ > 0)) return std::unexpected(refusal_);
  if (broken_) return std::unexpected(*broken_);
  const bool full = counters_.queued_writes + job.writes_ > options_.max_queued_writes;
  if (!full || job.writes_ == 0 || writes_.empty()) return {};
  return fail(Code::kBusy, fmt::format("{} writes are waiting already", counters_.queued_writes),
              {}, "try again shortly");
}

// A job that is refused is finished, and the lock released.
bool Pipeline::enqueue(const std::shared_ptr<Job>& job, Lock& lock) {
  if (const Status admitted = admit(*job); !admitted) {
    lock.unlock();
    job->finish(admitted);
    return false;
  }
  (job->writes_ == 0 ? controls_ : writes_).push_back(job);
  counters_.queued_writes += job->writes_;
  unanswered_writes_ += job->writes_;
  return true;
}

std::shared_ptr<Job> Pipeline::next_job() {
  auto& queue = controls_.empty() ? writes_ : controls_;
  if (queue.empty() || rolling_back_ || ledger_.batch_bytes() >= kBatchBytes) return nullptr;
  const bool waits = !writes_ended_ && !broken_ && !queue.front()->is_ready(ledger_);
  if (queue.front()->writes_ > 0) pipeline_meters().note_stall(waits);
  if (waits) return nullptr;
  std::shared_ptr<Job> job = std::move(queue.front());
  queue.pop_front();
  counters_.queued_writes -= job->writes_;
  return job;
}

void Pipeline::work_until(Lock& lock, const std::function<bool()>& done) {
  while (!done()) {
    if (!step(lock)) callers_.wait(lock);
  }
  if (has_work()) servers_.notify_one();
}

void Pipeline::serve() {
  Lock lock(mutex_);
  while (!closed_) {
    if (!step(lock)) servers_.wait(lock);
  }
}

bool Pipeline::step(Lock& lock) {
  const bool staged = stage(lock);
  return flush(lock) || staged;
}

// Only the jobs that are waiting now, so that a steady stream of them cannot put off the flush.
bool Pipeline::stage(Lock& lock) {
  if (staging_) return false;
  const std::size_t before = staged_.size();
  for (std::size_t left = controls_.size() + writes_.size(); left > 0; --left) {
    std::shared_ptr<Job> job = next_job();
    if (!job) break;
    staging_ = true;
    lock.unlock();
    ledger_.settle();
    job->stage(ledger_);
    lock.lock();
    staging_ = false;
    staged_writes_ += job->writes_;
    staged_.push_back(std::move(job));
    if (!flushing_ && staged_writes_ >= kWorthASync) break;
  }
  if (rolling_back_) callers_.notify_all();
  return staged_.size() > before;
}

bool Pipeline::flush(Lock& lock) {
  if (staged_.empty() || staging_ || flushing_ || wanting_journal_ > 0) return false;
  flushing_ = true;
  Jobs jobs = std::exchange(staged_, {});
  staged_writes_ = 0;
  Ledger::Batch batch = ledger_.take_batch();
  // A lone transaction is applied only once it is durable, so nothing can be staged on it till
  // then.
  const std::optional<DatabaseId> unsettled = ledger_.unsettled();
  staging_ = unsettled.has_value();
  const bool has_records = !batch.records.empty();
  Status outcome = broken_ ? std::unexpected(*broken_) : Status();
  if (counters_.queued_writes >= kWorthAThread) servers_.notify_one();
  lock.unlock();

  // Even without records: a refusal by a writer that has been replaced may be wrong.
  if (outcome) {
    const metrics::Stopwatch watch;
    outcome = journal_.append(batch.records);
    if (has_records) pipeline_meters().sync_seconds.observe(watch.seconds());
    if (!outcome) pipeline_meters().failures.add();
  }
  Jobs later;
  if (outcome) {
    batch.changes = publish(std::move(batch.changes), unsettled);
  } else {
    later = roll_back(outcome.error(), unsettled.has_value(), lock);
  }
  for (const auto& job : jobs) job->finish(outcome);
  for (const auto& job : later) job->finish(std::unexpected(for_later_writes(outcome.error())));
  jobs.insert(jobs.end(), later.begin(), later.end());
  batch = {};

  lock.lock();
  if (unsettled && outcome) staging_ = false;
  for (const auto& job : jobs) {
    job->finished_ = true;
    unanswered_writes_ -= job->writes_;
  }
  if (has_records && outcome) {
    ++counters_.syncs;
    counters_.trouble.reset();
  }
  release_journal(outcome);
  return true;
}

// Returns the versions that were replaced.
State Pipeline::publish(State changes, std::optional<DatabaseId> unsettled) {
  State replaced = published_.publish(std::move(changes));
  if (!unsettled) return replaced;
  published_.publish_in_place(*unsettled, [&] {
    ledger_.settle();
    return ledger_.take_batch().changes.databases.at(*unsettled);
  });
  return replaced;
}

// Returns what was staged on top of the failed batch, which fails with it.
Pipeline::Jobs Pipeline::roll_back(const Error& error, bool is_stager, Lock& lock) {
  lock.lock();
  rolling_back_ = true;
  if (is_stager) staging_ = false;
  callers_.wait(lock, [this] { return !staging_; });
  staged_writes_ = 0;
  Jobs later = std::exchange(staged_, {});
  ledger_.reset(published_.state());
  rolling_back_ = false;
  const bool news = !counters_.trouble && !is_deposed(error);
  if (error.code != Code::kNoSpace) broken_ = for_later_writes(error);
  lock.unlock();
  if (news) report(Severity::kError, "writes are failing: " + error.message());
  return later;
}

void Pipeline::release_journal(const Status& outcome) {
  const journal::Extent extent = journal_.extent();
  journal_bytes_ = extent.bytes;
  pipeline_meters().journal_bytes.set(extent.bytes);
  journal_segments_ = extent.segments;
  counters_.epoch = journal_.epoch();
  if (!outcome) counters_.trouble = outcome.error();
  flushing_ = false;
  callers_.notify_all();
}

bool Pipeline::has_work() const {
  return !controls_.empty() || !writes_.empty() || !staged_.empty();
}

}  // namespace varve::engine
