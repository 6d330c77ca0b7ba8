#include "differential/trial.h"

#include "differential/compare.h"
#include "differential/generate/history.h"
#include "differential/generate/question.h"
#include "differential/shrink.h"
#include "query/query.h"

namespace varve::test {
namespace {

using generate::Features;

constexpr int kQuestions = 40;

std::string report(const Scenario& scenario, const std::string& fault) {
  const Scenario small = shrink(scenario);
  const std::string again = replay(small);
  if (again.empty()) return describe(scenario) + fault + "\nThe fault did not repeat by itself.";
  return describe(small) + again;
}

// Recursive rules have two solvers, and both must be tried.
void note_solvers(const Db& db, const reference::Question& question, Features& features) {
  if (!features.contains("rule")) return;
  const std::vector<Db> sources(question.views.size(), db);
  const std::string plan =
      query::explain(question.query, {sources, question.args}, {}).value_or("");
  if (plan.contains("as a set")) features.insert("recursion by sets");
  if (plan.contains("recur into")) features.insert("recursion by rows");
}

class Trial {
 public:
  Trial(std::uint64_t seed, Tally& tally)
      : dice_(seed),
        tally_(tally),
        scenario_{.on_engine = dice_.percent(25), .schema = make_schema()},
        pair_(scenario_) {}

  std::string run() {
    for (auto steps = dice_.between(2, 30); steps > 0; --steps) {
      std::string fault = transact();
      while (fault.empty() && dice_.percent(scenario_.on_engine ? 40 : 20)) fault = do_chore();
      if (!fault.empty()) return report(scenario_, fault);
      if (steps == 1 || dice_.percent(8)) kept_.push_back({pair_.now(), scenario_.steps.size()});
    }
    for (int i = 0; i < kQuestions; ++i) {
      std::string fault = ask(dice_.percent(50) ? kept_.back() : dice_.pick(kept_));
      if (!fault.empty()) return fault;
    }
    return "";
  }

 private:
  struct Kept {
    Moment moment;
    std::size_t steps = 0;  // taken before it
  };

  void count(const Features& features) {
    for (const std::string& feature : features) ++tally_.features[feature];
  }

  edn::Form make_schema() {
    Features features;
    edn::Form schema = generate::schema(dice_, features);
    count(features);
    return schema;
  }

  std::string take(const Step& step) {
    scenario_.steps.push_back(step);
    return pair_.take(step);
  }

  std::string transact() {
    Features features;
    const auto basis = pair_.model().basis();
    std::string fault = take(generate::transaction(dice_, pair_.model(), features));
    ++tally_.transactions;
    if (pair_.model().basis() > basis) {
      count(features);
    } else {
      ++tally_.refusals;
    }
    return fault;
  }

  std::string do_chore() {
    Chore chore{.name = dice_.pick({"index", "index", "merge"})};
    if (!scenario_.on_engine) {
      chore.leaf_rows = static_cast<std::size_t>(dice_.between(2, dice_.percent(80) ? 6 : 200));
    } else if (dice_.percent(50)) {
      chore.name = dice_.pick({"checkpoint", "gc", "fork", "reopen", "power loss"});
    }
    if (chore.restarts()) kept_.clear();
    count({chore.name});
    return take(chore);
  }

  std::string ask(const Kept& kept) {
    const auto& [db, model] = kept.moment;
    if (model.basis() == 0) return "";
    Features features;
    scenario_.question = generate::question(dice_, model, features);
    scenario_.clause_order = static_cast<std::uint64_t>(dice_.between(0, INT32_MAX));
    reference::Answer expected;
    try {
      expected = answer(model, *scenario_.question);
    } catch (const reference::Unanswerable&) {
      ++tally_.unanswerable;
      return "";
    }
    ++tally_.questions;
    if (expected.rows.empty()) {
      ++tally_.empty_answers;
    } else {
      note_solvers(db, *scenario_.question, features);
      count(features);
    }
    const std::string fault = compare_answers(db, asked(scenario_), expected);
    if (fault.empty()) return "";
    auto& steps = scenario_.steps;
    const Step keep = Keep{};
    steps.insert(steps.begin() + static_cast<std::ptrdiff_t>(kept.steps), keep);
    return report(scenario_, fault);
  }

  generate::Dice dice_;
  Tally& tally_;
  Scenario scenario_;
  Pair pair_;
  std::vector<Kept> kept_;  // queried only after the history has moved on
};

}  // namespace

std::string run_trial(std::uint64_t seed, Tally& tally) { return Trial(seed, tally).run(); }

}  // namespace varve::test
