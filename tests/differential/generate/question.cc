#include "differential/generate/question.h"

#include <fmt/format.h>

#include <algorithm>

#include "differential/generate/clauses.h"
#include "edn/text.h"

namespace varve::generate {
namespace {

using namespace reference;  // NOLINT(google-build-using-namespace)
using fmt::format;

std::vector<View> make_views(Dice& dice, const Model& model, Features& features) {
  std::vector<View> views(dice.percent(20) ? 2 : 1);
  for (View& view : views) {
    if (dice.percent(35)) view.as_of = dice.between(dice.percent(5) ? 0 : 1, model.basis() + 1);
    if (dice.percent(15)) view.since = dice.between(0, view.as_of.value_or(model.basis()) / 2);
    view.history = dice.percent(20);
    features.insert(view.as_of ? "as-of" : view.since ? "since" : "current");
    if (view.history) features.insert("history");
  }
  return views;
}

class QuestionMaker {
 public:
  QuestionMaker(Dice& dice, const Model& model, Features& features)
      : dice_(dice),
        features_(features),
        views_(make_views(dice, model, features)),
        history_(std::ranges::any_of(views_, &View::history)),
        clauses_(dice, model, features, views_.size() > 1, history_) {}

  Question make() {
    const bool range = dice_.percent(20);
    std::string where = range               ? clauses_.range(scope_)
                        : dice_.percent(85) ? clauses_.pattern(scope_)
                                            : "";
    while (dice_.percent(25)) where += input();
    for (auto n = dice_.between(0, range ? 1 : 4); n > 0 || scope_.bound.empty(); --n) {
      where += clauses_.any_clause(scope_);
    }
    if (!clauses_.rules().empty()) {
      in_ += " %";
      args_ += "[" + clauses_.rules() + "]";
    }
    const std::string query = format("{{{} :in [{}{}] :where [{}]}}", find(),
                                     views_.size() > 1 ? "$ $b" : "$", in_, where);
    return {edn::read(query).value(), views_, edn::read_all(args_).value()};
  }

 private:
  std::string noted(const std::string& feature, const std::string& text) {
    features_.insert(feature);
    return text;
  }

  // Adds an input, and returns clauses that use it.
  std::string input() {
    Variables variables;
    for (auto n = dice_.between(1, 2); n > 0; --n) {
      const std::string& type = clauses_.attribute()->type;
      variables.push_back(ClauseMaker::unused(scope_, type == "tuple" ? "ref" : type));
      scope_.bound.push_back(variables.back());
    }
    const bool wide = variables.size() > 1;
    const auto row = [&] {
      std::string text;
      for (const Variable& variable : variables) text += clauses_.constant(variable.type) + " ";
      return wide ? "[" + text + "]" : text;
    };
    const std::string names = wide ? "[" + names_of(variables) + "]" : variables[0].name;
    if (dice_.percent(45)) {
      in_ += noted(wide ? "tuple input" : "scalar input", " " + names);
      args_ += row();
    } else {
      in_ += wide ? noted("relation input", " [" + names + "]")
                  : noted("collection input", " [" + names + " ...]");
      args_ += "[";
      for (auto n = dice_.between(0, 6); n > 0; --n) args_ += row();
      args_ += "]";
    }
    std::string where;
    for (const Variable& variable : variables) where += clauses_.mention(scope_, variable);
    return where;
  }

  std::string find() {
    Variables variables = scope_.bound;
    dice_.shuffle(variables);
    const auto width = dice_.between(1, std::min<std::int64_t>(std::ssize(variables), 4));
    const bool aggregates = dice_.percent(25);
    bool sortable = true;
    std::vector<std::string> elements;
    std::vector<std::string> keys;
    for (const Variable& variable : std::span(variables).first(width)) {
      const bool aggregated = aggregates && (elements.empty() || dice_.percent(40));
      const bool pulled = !aggregated && variable.type == "ref" && !history_ && dice_.percent(20);
      elements.push_back(aggregated ? aggregate(variable)
                         : pulled   ? pull(variable)
                                    : variable.name);
      if (!aggregated || elements.back().starts_with("(count")) keys.push_back(elements.back());
      sortable &= aggregated || (!pulled && is_ordered(variable));
    }
    dice_.shuffle(elements);

    std::string text = format("{}", fmt::join(elements, " "));
    std::string rest;
    if (std::ssize(variables) > width && dice_.percent(aggregates ? 60 : 10)) {
      rest = noted(":with", format(" :with [{}]", variables[width].name));
    }
    if (sortable && !keys.empty() && dice_.percent(25)) rest += order(keys);
    if (dice_.percent(15)) {
      text = width > 1           ? noted("find tuple", "[" + text + "]")
             : dice_.percent(50) ? noted("find collection", "[" + text + " ...]")
                                 : noted("find scalar", text + " .");
    }
    return format(":find [{}]{}", text, rest);
  }

  // The keys leave no ties but between equal rows.
  std::string order(std::vector<std::string> keys) {
    dice_.shuffle(keys);
    for (std::string& key : keys) {
      if (dice_.percent(60)) key = format("[{} :{}]", key, dice_.pick({"asc", "desc", "desc"}));
    }
    std::string text = noted(":order-by", format(" :order-by [{}]", fmt::join(keys, " ")));
    if (dice_.percent(50)) text += noted(":limit", format(" :limit {}", dice_.between(0, 6)));
    if (dice_.percent(30)) text += noted(":offset", format(" :offset {}", dice_.between(0, 3)));
    return text;
  }

  std::string aggregate(const Variable& variable) {
    const bool numeric = variable.type == "long" || variable.type == "double";
    std::string name = dice_.pick({"count", "count-distinct", "distinct"});
    if (is_ordered(variable) && !(numeric && dice_.extreme()) && dice_.percent(60)) {
      name = dice_.pick({"min", "max", "min 2", "max 3", "sample 2"});
    }
    if (numeric && !dice_.extreme() && dice_.percent(65)) {
      name = dice_.pick({"sum", "sum", "avg", "median", "variance", "stddev"});
    }
    return noted(name, format("({} {})", name, variable.name));
  }

  std::string pull(const Variable& e) {
    const char* source = views_.size() > 1 && dice_.percent(50) ? "$b " : "";
    if (dice_.percent(20)) {
      const std::string depth = dice_.pick({"1", "2", "..."});
      const std::string step = format("{{:{} {}}}", clauses_.attribute("ref")->ident, depth);
      return noted("recursive pull", format("(pull {}{} [:db/id {}])", source, e.name, step));
    }
    return noted("pull", format("(pull {}{} [{}])", source, e.name, pull_pattern(0)));
  }

  // A nested pattern has :db/id, since the systems that we follow differ on empty nested maps.
  std::string pull_pattern(int depth) {
    std::string text = dice_.percent(25) ? "*" : depth > 0 || dice_.percent(30) ? ":db/id" : "";
    const bool wild = text == "*";
    for (auto n = dice_.between(1, 3); n > 0; --n) {
      const Attribute& a = *clauses_.attribute(dice_.percent(40) ? "ref" : "");
      const bool reverse = a.type == "ref" && dice_.percent(35);
      std::string item = reverse ? ":x/_" + a.ident.substr(2) : ":" + a.ident;
      if (text.contains(item)) continue;
      if (a.type == "ref" && depth < 2 && dice_.percent(40)) {
        item = noted("nested pull", format("{{{} [{}]}}", item, pull_pattern(depth + 1)));
      } else if (dice_.percent(30)) {
        const std::string option = a.many && !a.component && dice_.percent(60) ? ":limit 2"
                                   : wild || dice_.percent(50)                 ? ":default 7"
                                                               : format(":as :alias{}", n);
        item = noted("pull options", format("[{} {}]", item, option));
      }
      text += " " + (reverse ? noted("reverse pull", item) : item);
    }
    return text;
  }

  Dice& dice_;
  Features& features_;
  std::vector<View> views_;
  bool history_;
  ClauseMaker clauses_;
  Scope scope_;
  std::string in_;
  std::string args_;
};

Form shuffle_clause(Dice& dice, const Form& clause);

// Keeps the first `fixed` items in place.
Forms shuffle_items(Dice& dice, const Form& form, std::size_t fixed) {
  Forms items(form.items().begin(), form.items().end());
  const auto clauses = std::span(items).subspan(fixed);
  for (Form& clause : clauses) clause = shuffle_clause(dice, clause);
  dice.shuffle(clauses);
  return items;
}

Form shuffle_clause(Dice& dice, const Form& clause) {
  if (!clause.is(Kind::kList)) return clause;
  const std::size_t head = is_source(clause.items()[0]) ? 1 : 0;
  const std::string& name = clause.items()[head].text();
  if (name == "and" && clause.items().size() == 2) return shuffle_clause(dice, clause.items()[1]);
  if (name.ends_with("-join")) return Form::list(shuffle_items(dice, clause, head + 2));
  if (name != "and" && name != "or" && name != "not") return clause;
  return Form::list(shuffle_items(dice, clause, head + 1));
}

}  // namespace

Question question(Dice& dice, const Model& model, Features& features) {
  return QuestionMaker(dice, model, features).make();
}

Question shuffled(Dice& dice, Question question) {
  if (question.query.find("in")->items().back().is_symbol("%")) {
    Forms rules;
    for (const Form& rule : question.args.back().items()) {
      rules.push_back(Form::vector(shuffle_items(dice, rule, 1)));
    }
    dice.shuffle(rules);
    question.args.back() = Form::vector(rules);
  }
  Forms sections(question.query.items().begin(), question.query.items().end());
  sections.back() = Form::vector(shuffle_items(dice, sections.back(), 0));
  question.query = Form::map(sections);
  return question;
}

}  // namespace varve::generate
