#include "differential/scenario.h"

#include <fmt/format.h>

#include "differential/compare.h"
#include "differential/generate/question.h"
#include "edn/text.h"

namespace varve::test {
namespace {

std::string describe(const Step& step) {
  if (const auto* forms = std::get_if<edn::Form>(&step)) return "transact " + edn::print(*forms);
  const auto* chore = std::get_if<Chore>(&step);
  if (chore == nullptr) return "keep this value for the query";
  if (chore->leaf_rows == 0) return chore->name;
  return fmt::format("{} with {} rows a leaf", chore->name, chore->leaf_rows);
}

std::string describe(const reference::Question& question) {
  std::string text = "query " + edn::print(question.query) + "\n";
  for (const reference::View& view : question.views) {
    text += fmt::format("source{}{}{}\n", view.history ? " history" : " facts",
                        view.as_of ? fmt::format(" as of {}", *view.as_of) : "",
                        view.since ? fmt::format(" since {}", *view.since) : "");
  }
  for (const edn::Form& arg : question.args) text += "arg " + edn::print(arg) + "\n";
  return text;
}

}  // namespace

Pair::Pair(const Scenario& scenario)
    : model_(scenario.schema),
      product_(scenario.on_engine ? engine_subject(scenario.schema)
                                  : bare_subject(scenario.schema)) {}

std::string Pair::take(const Step& step) {
  if (const auto* forms = std::get_if<edn::Form>(&step)) {
    return compare_commits(product_->transact(*forms), model_.transact(*forms));
  }
  const auto* chore = std::get_if<Chore>(&step);
  const Status status = chore == nullptr ? Status{} : product_->perform(*chore);
  return status ? "" : "chore failed: " + status.error().message();
}

reference::Question asked(const Scenario& scenario) {
  generate::Dice dice(scenario.clause_order);
  return generate::shuffled(dice, scenario.question.value());
}

std::string replay(const Scenario& scenario) {
  Pair pair(scenario);
  std::optional<Moment> kept;
  for (const Step& step : scenario.steps) {
    if (std::string fault = pair.take(step); !fault.empty()) return fault;
    if (std::holds_alternative<Keep>(step)) kept = pair.now();
  }
  if (!scenario.question) return "";
  const Moment moment = kept ? *kept : pair.now();
  try {
    return compare_answers(moment.db, asked(scenario), answer(moment.model, *scenario.question));
  } catch (const reference::Unanswerable&) {
    return "";
  }
}

std::string describe(const Scenario& scenario) {
  std::string text = scenario.on_engine ? "on an engine\n" : "";
  text += "schema " + edn::print(scenario.schema) + "\n";
  for (const Step& step : scenario.steps) text += describe(step) + "\n";
  return scenario.question ? text + describe(asked(scenario)) : text;
}

}  // namespace varve::test
