#include "query/parallel/crew.h"

#include <deque>
#include <mutex>

#include "query/parallel/helpers.h"

namespace varve::query {
namespace {

constexpr std::size_t kNoMorsel = SIZE_MAX;

// What a thread needs to run some steps. It takes whichever lane is free.
struct Lane {
  Lane(Runtime& first, Turns& turns)
      : budget(first.budget(), abandoned), runtime(first.planner(), budget) {
    runtime.defer_to(first, turns);
  }

  Cancellation abandoned;  // an earlier morsel has failed
  Budget budget;
  Runtime runtime;
  std::unique_ptr<Aggregator> groups;  // not yet added to the results
  std::optional<Pipeline> pipeline;
  std::size_t morsel = kNoMorsel;
};

// Its own, so that no column is shared between threads.
Batch copy_of_rows(const Batch& batch, std::size_t begin, std::size_t end) {
  Batch part{end - begin};
  for (const VectorPtr& column : batch.columns) {
    part.columns.push_back(column ? share(column->slice(begin, end)) : nullptr);
  }
  return part;
}

class Crew {
 public:
  Crew(Runtime& runtime, const Plan& plan, const Split& split, const Tuning& tuning,
       Results& results)
      : runtime_(runtime), plan_(plan), split_(split), tuning_(tuning), results_(results) {}

  Status run() {
    const Status produced = produce();
    while (work()) {
    }
    helpers_.dismiss();
    VARVE_TRY(outcome_);
    VARVE_TRY(produced);
    for (Lane& lane : lanes_) {
      if (const auto groups = std::move(lane.groups)) VARVE_TRY(results_.add(*groups));
    }
    return {};
  }

 private:
  [[nodiscard]] std::span<const Step> steps(std::size_t begin, std::size_t end) const {
    return std::span(plan_.steps).subspan(begin, end - begin);
  }

  Status produce() {
    for (const EntitySpan span : split_.spans) {
      Batch morsel = unit_batch(plan_);
      morsel.span = span;
      VARVE_TRY(offer(std::move(morsel)));
    }
    if (!split_.spans.empty()) return {};
    const auto cut = [this](const Batch& batch) -> Status {
      for (std::size_t begin = 0; begin < batch.rows; begin += split_.morsel_rows) {
        const std::size_t end = std::min(begin + split_.morsel_rows, batch.rows);
        VARVE_TRY(offer(copy_of_rows(batch, begin, end)));
      }
      return {};
    };
    return producer_.pipeline.emplace(producer_.runtime, plan_, steps(0, split_.begin), cut)
        .push(unit_batch(plan_));
  }

  // Once enough morsels wait, the producer works on one.
  Status offer(Batch morsel) {
    std::unique_lock lock(mutex_);
    VARVE_TRY(outcome_);
    waiting_.push_back(std::move(morsel));
    const bool enough = split_.spans.empty() && waiting_.size() > 2 * split_.threads;
    lock.unlock();
    helpers_.call();
    if (enough) work();
    return {};
  }

  // An exception, such as std::bad_alloc, loses its lane, so no more morsels may begin.
  bool work() {
    try {
      return run_morsel();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      note_failure(0, interrupted());
      throw;
    }
  }

  // Runs the earliest morsel that waits, if there is one.
  bool run_morsel() {
    std::unique_lock lock(mutex_);
    if (waiting_.empty()) return false;
    const Batch morsel = std::move(waiting_.front());
    waiting_.pop_front();
    Lane& lane = free_lane();
    lane.morsel = begun_++;
    lock.unlock();
    Status status = lane.pipeline->push(morsel);
    lock.lock();
    if (!status && lane.morsel < failed_) note_failure(lane.morsel, std::move(status));
    free_.push_back(&lane);
    return true;
  }

  Lane& free_lane() {
    if (lanes_.size() == split_.threads) {
      Lane& lane = *free_.front();
      free_.pop_front();
      return lane;
    }
    Lane& lane = lanes_.emplace_back(runtime_, turns_);
    if (split_.end == plan_.steps.size()) lane.groups = results_.partial_groups(lane.budget);
    lane.pipeline.emplace(lane.runtime, plan_, steps(split_.begin, split_.end),
                          [this, &lane](const Batch& batch) { return take(lane, batch); });
    return lane;
  }

  // Earlier morsels go on, since they may fail too.
  void note_failure(std::size_t morsel, Status status) {
    failed_ = morsel;
    outcome_ = std::move(status);
    waiting_.clear();
    producer_.abandoned.cancel();
    for (Lane& lane : lanes_) {
      if (lane.morsel > morsel) lane.abandoned.cancel();
    }
  }

  Status take(Lane& lane, const Batch& batch) {
    if (!lane.groups) return lane.runtime.in_turn([&](Runtime&) { return rest_.push(batch); });
    VARVE_TRY(lane.groups->add(batch));
    const std::size_t share = lane.budget.limits().max_query_memory / (8 * split_.threads);
    if (lane.groups->size() < tuning_.partial_groups && lane.budget.held() < share) return {};
    VARVE_TRY(lane.runtime.in_turn([&](Runtime&) { return results_.add(*lane.groups); }));
    lane.groups = results_.partial_groups(lane.budget);
    return {};
  }

  Runtime& runtime_;
  const Plan& plan_;
  const Split& split_;
  const Tuning& tuning_;
  Results& results_;

  Turns turns_;  // at runtime_, results_ and rest_
  Pipeline rest_{runtime_, plan_, steps(split_.end, plan_.steps.size()),
                 [this](const Batch& batch) { return results_.add(batch); }};

  Lane producer_{runtime_, turns_};

  std::mutex mutex_;  // guards the next six
  std::deque<Batch> waiting_;
  std::deque<Lane> lanes_;
  std::deque<Lane*> free_;
  std::size_t begun_ = 0;
  std::size_t failed_ = kNoMorsel;
  Status outcome_;

  Helpers helpers_{split_.threads - 1, [this] { return work(); }};
};

}  // namespace

Status run_split(Runtime& runtime, const Plan& plan, const Split& split, const Tuning& tuning,
                 Results& results) {
  runtime.budget().share();
  return Crew(runtime, plan, split, tuning, results).run();
}

}  // namespace varve::query
