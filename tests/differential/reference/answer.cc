#include "differential/reference/answer.h"

#include <algorithm>

#include "differential/reference/pull.h"
#include "differential/reference/solver.h"

namespace varve::reference {
namespace {

using Terms = std::span<const Form>;

Terms section(const Form& query, std::string_view name) {
  const Form* found = query.find(name);
  return found == nullptr ? Terms{} : found->items();
}

bool is_pull(const Form& element) {
  return element.is(Kind::kList) && element.items()[0].is_symbol("pull");
}
bool is_aggregate(const Form& element) { return element.is(Kind::kList) && !is_pull(element); }
Form variable_in(const Form& element) { return variables_of(std::span(&element, 1))[0]; }

class Query {
 public:
  Query(const Model& model, const Question& question) : model_(model), query_(question.query) {
    auto view = question.views.begin();
    auto arg = question.args.begin();
    for (const Form& input : section(query_, "in")) {
      if (is_source(input)) {
        sources_.try_emplace(input.text(), model, *view++);
      } else if (input.is_symbol("%")) {
        rules_ = *arg++;
      } else {
        inputs_.emplace_back(input, *arg++);
      }
    }
  }

  Answer run() {
    const Terms find = section(query_, "find");
    const Terms spec = find[0].is(Kind::kVector) ? find[0].items() : find;
    const bool marked = spec.back().is_symbol("...") || spec.back().is_symbol(".");
    elements_ = spec.first(spec.size() - (marked ? 1 : 0));

    Answer answer{.ordered = query_.find("order-by") != nullptr};
    answer.single = spec.back().is_symbol(".") || (find[0].is(Kind::kVector) && !marked);
    for (const auto& group : groups(solve())) answer.rows.push_back(project(group));
    order(answer.rows);
    return answer;
  }

 private:
  // The distinct bindings of the variables in :find and :with.
  [[nodiscard]] Rows solve() const {
    Solver solver(model_, sources_, rules_);
    Rows rows = {Row{}};
    const Terms where = section(query_, "where");
    for (const auto& [binding, input] : inputs_) {
      rows = solver.bind_input(binding, input, rows, where);
    }
    Forms kept = variables_of(elements_);
    std::ranges::copy(section(query_, "with"), std::back_inserter(kept));

    Rows distinct;
    for (const Row& row : solver.solve(where, rows)) {
      Row part;
      for (const Form& variable : kept) part[variable.text()] = value_of(variable, row);
      distinct.insert(part);
    }
    return distinct;
  }

  [[nodiscard]] std::vector<std::vector<Row>> groups(const Rows& rows) const {
    std::vector<std::vector<Row>> all;
    std::map<Forms, std::size_t> places;
    const bool aggregates = std::ranges::any_of(elements_, is_aggregate);
    for (const Row& row : rows) {
      Forms key;
      for (const Form& element : elements_) {
        if (!is_aggregate(element)) key.push_back(value_of(variable_in(element), row));
      }
      const auto place = aggregates ? places.emplace(key, all.size()).first->second : all.size();
      if (place == all.size()) all.emplace_back();
      all[place].push_back(row);
    }
    return all;
  }

  [[nodiscard]] Form project(const std::vector<Row>& group) const {
    Forms cells;
    for (const Form& element : elements_) {
      const Form variable = variable_in(element);
      const Terms call = element.items();
      Forms values;
      for (const Row& row : group) values.push_back(value_of(variable, row));
      if (is_aggregate(element)) {
        cells.push_back(aggregate(call[0].text(), call.size() == 3 ? call[1] : Form(), values));
      } else if (is_pull(element)) {
        const FactTable& facts = sources_.at(is_source(call[1]) ? call[1].text() : "$").facts;
        cells.push_back(pull(model_, facts, call.back(), values[0].as_long()));
      } else {
        cells.push_back(values[0]);
      }
    }
    return Form::vector(cells);
  }

  void order(Forms& rows) const {
    const Terms keys = section(query_, "order-by");
    for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
      const bool directed = key->is(Kind::kVector);
      const bool descending = directed && key->items()[1].is_keyword("desc");
      const auto column =
          std::ranges::find(elements_, directed ? key->items()[0] : *key) - elements_.begin();
      std::ranges::stable_sort(rows, [&](const Form& a, const Form& b) {
        return sorts_before((descending ? b : a).items()[column],
                            (descending ? a : b).items()[column]);
      });
    }
    if (const Form* offset = query_.find("offset")) {
      rows.erase(rows.begin(), rows.begin() + std::min(offset->as_long(), std::ssize(rows)));
    }
    if (const Form* limit = query_.find("limit")) {
      rows.resize(std::min(limit->as_long(), std::ssize(rows)));
    }
  }

  const Model& model_;
  const Form& query_;
  Sources sources_;
  Form rules_;
  std::vector<std::pair<Form, Form>> inputs_;
  Terms elements_;
};

}  // namespace

Answer answer(const Model& model, const Question& question) { return Query(model, question).run(); }

}  // namespace varve::reference
