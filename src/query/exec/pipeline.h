#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "query/data/table.h"
#include "query/plan/planner.h"

// Running a plan: batches are pushed through a chain of operators, one for each step.
namespace varve::query {

class Solver;
struct JoinTable;

// Guards what a query's threads share. That may be half changed by a failure, so none gets another
// turn.
struct Turns {
  std::mutex mutex;
  Status health;
};

// What a query's other threads fail with once one has thrown. It allocates nothing, and users get
// the exception instead.
inline Status interrupted() { return std::unexpected(Error{Code::kCancelled}); }

// What the operators of one thread share.
class Runtime {
 public:
  Runtime(Planner& planner, Budget& budget);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  Planner& planner() { return planner_; }
  Budget& budget() { return budget_; }
  // The one that solves `rule` and those that it is recursive with.
  Solver& solver(const Rule& rule);
  // The table that a step joins with, for as long as some operator holds it.
  std::weak_ptr<const JoinTable>& join_table(const Step& step) { return join_tables_[&step]; }

  // Makes this the runtime of one of a query's threads, which take turns at using `first`.
  void defer_to(Runtime& first, Turns& turns) {
    first_ = &first;
    turns_ = &turns;
  }
  // Calls `Status work(Runtime&)` with the query's first runtime, which alone may plan or solve.
  template <typename Work>
  Status in_turn(const Work& work) {
    if (turns_ == nullptr) return work(*this);
    const std::lock_guard lock(turns_->mutex);
    if (!turns_->health) return turns_->health;
    turns_->health = interrupted();  // unless the work returns
    return turns_->health = work(*first_);
  }

 private:
  Planner& planner_;
  Budget& budget_;
  std::map<std::size_t, std::unique_ptr<Solver>> solvers_;
  std::map<const Step*, std::weak_ptr<const JoinTable>> join_tables_;
  Runtime* first_ = this;
  Turns* turns_ = nullptr;
};

// Takes a batch, which is never empty, and is done with it on returning.
using Consumer = std::function<Status(const Batch&)>;

// Everything that an operator is made from.
struct Wiring {
  Runtime& runtime;
  const Plan& plan;
  const Step& step;
  Consumer next;
};

// Holds no rows back: when push() returns, all that follows from the batch has been passed on.
// It is never pushed to again meanwhile.
class Operator {
 public:
  explicit Operator(Wiring wiring) : wiring_(std::move(wiring)) {}
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  virtual Status push(const Batch& in) = 0;
  // Makes rows that it has seen count as new again.
  virtual void forget() {}

 protected:
  [[nodiscard]] Runtime& runtime() const { return wiring_.runtime; }
  [[nodiscard]] Budget& budget() const { return wiring_.runtime.budget(); }
  [[nodiscard]] const Plan& plan() const { return wiring_.plan; }
  [[nodiscard]] const Step& step() const { return wiring_.step; }
  [[nodiscard]] const Clause& clause() const { return *wiring_.step.clause; }

  // Passes on the rows `parents` of `in`, beside a column for each of the step's outputs.
  Status emit(const Batch& in, RowList parents, std::span<Vector> outputs = {});
  // The same for all of its rows.
  Status emit_all(const Batch& in, std::span<Vector> outputs = {});
  [[nodiscard]] Status pass_on(const Batch& out) const;

 private:
  Status emit_beside(Batch& out, std::span<Vector> outputs);

  Wiring wiring_;
};

class Pipeline {
 public:
  Pipeline(Runtime& runtime, const Plan& plan, Consumer sink)
      : Pipeline(runtime, plan, plan.steps, std::move(sink)) {}
  // Of some consecutive steps of the plan.
  Pipeline(Runtime& runtime, const Plan& plan, std::span<const Step> steps, Consumer sink);

  // `in` has a column for each variable that the plan takes as bound.
  [[nodiscard]] Status push(const Batch& in) const { return first_(in); }
  void forget();

 private:
  std::vector<std::unique_ptr<Operator>> operators_;
  Consumer first_;
};

// One row, with nothing bound.
inline Batch unit_batch(const Plan& plan) { return {1, std::vector<VectorPtr>(plan.width)}; }

Columns columns_of(const Batch& batch, std::span<const Var> vars);
// The opposite of columns_of.
Batch batch_of(const Columns& columns, std::span<const Var> vars, const Plan& plan);

std::unique_ptr<Operator> make_pattern_scan(Wiring wiring);
std::unique_ptr<Operator> make_hash_join(Wiring wiring);
std::unique_ptr<Operator> make_data_join(Wiring wiring);
std::unique_ptr<Operator> make_call(Wiring wiring);
std::unique_ptr<Operator> make_rule_join(Wiring wiring);
std::unique_ptr<Operator> make_recursive_join(Wiring wiring);

}  // namespace varve::query
