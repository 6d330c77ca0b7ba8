#include "differential/shrink.h"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <functional>

namespace varve::test {
namespace {

using edn::Form;
using edn::Kind;
using reference::Forms;

constexpr std::chrono::seconds kPatience{10};

// A fault's first line, without the ids and counts that shrinking changes.
std::string kind_of(std::string fault) {
  fault.resize(std::min(fault.size(), fault.find('\n')));
  std::erase_if(fault, [](unsigned char c) { return std::isdigit(c) != 0; });
  return fault;
}

// Offers `items` without ever smaller stretches of it, and keeps what `accept` takes.
template <typename Item, typename Accept>
void thin_out(std::vector<Item> items, const Accept& accept) {
  for (auto width = std::ssize(items); width > 0; width /= 2) {
    for (auto end = std::ssize(items); end > 0; end -= width) {
      std::vector<Item> fewer = items;
      fewer.erase(fewer.begin() + std::max<std::ptrdiff_t>(end - width, 0), fewer.begin() + end);
      if (accept(fewer)) items = std::move(fewer);
    }
  }
}

Forms items_of(const Form& form) { return {form.items().begin(), form.items().end()}; }

// Those that later forms may depend on, which an index is not.
std::size_t schema_changes(const std::vector<Step>& steps) {
  return std::ranges::count_if(steps, [](const Step& step) {
    const auto* forms = std::get_if<Form>(&step);
    return forms != nullptr && reference::changes_schema(*forms) &&
           !forms->items()[0].items()[2].is_keyword("db/index");
  });
}

class Shrinker {
 public:
  explicit Shrinker(Scenario scenario)
      : best_(std::move(scenario)), kind_(kind_of(replay(best_))) {}

  Scenario run() {
    for (bool again = !kind_.empty(); again; again = std::exchange(improved_, false)) {
      if (best_.question) thin_clauses();
      thin_out(best_.steps, [&](const std::vector<Step>& steps) {
        return attempt([&](Scenario& scenario) { scenario.steps = steps; });
      });
      for (std::size_t step = 0; step < best_.steps.size(); ++step) {
        if (std::holds_alternative<Form>(best_.steps[step])) thin_transaction(step);
      }
    }
    return best_;
  }

 private:
  // Changes of schema stay, since the reference takes only well-typed forms.
  bool attempt(const std::function<void(Scenario&)>& edit) {
    if (std::chrono::steady_clock::now() > deadline_) return false;
    Scenario smaller = best_;
    edit(smaller);
    if (schema_changes(smaller.steps) != schema_changes(best_.steps)) return false;
    if (kind_of(replay(smaller)) != kind_) return false;
    best_ = std::move(smaller);
    return improved_ = true;
  }

  void thin_clauses() {
    Forms sections = items_of(best_.question.value().query);
    thin_out(items_of(sections.back()), [&](const Forms& clauses) {
      sections.back() = Form::vector(clauses);
      return attempt(
          [&](Scenario& scenario) { scenario.question.value().query = Form::map(sections); });
    });
  }

  void thin_transaction(std::size_t step) {
    const auto current = [&] { return items_of(std::get<Form>(best_.steps[step])); };
    const auto accept = [&](const Forms& forms) {
      return attempt([&](Scenario& scenario) { scenario.steps[step] = Form::vector(forms); });
    };
    if (reference::changes_schema(Form::vector(current()))) return;
    thin_out(current(), accept);
    for (std::size_t i = 0; i < current().size(); ++i) {
      Forms forms = current();
      if (!forms[i].is(Kind::kMap)) continue;
      // The first entry is :db/id, and one other must stay.
      for (auto end = std::ssize(forms[i].items()); end > 2; end -= 2) {
        forms = current();
        Forms entries = items_of(forms[i]);
        entries.erase(entries.begin() + end - 2, entries.begin() + end);
        forms[i] = Form::map(entries);
        if (entries.size() > 2) accept(forms);
      }
    }
  }

  Scenario best_;
  std::string kind_;
  bool improved_ = false;
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + kPatience;
};

}  // namespace

Scenario shrink(Scenario scenario) { return Shrinker(std::move(scenario)).run(); }

}  // namespace varve::test
