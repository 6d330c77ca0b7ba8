// :find, :with, :keys, :order-by, :limit and :offset.
#include <fmt/core.h>

#include <algorithm>

#include "query/syntax/parser.h"

namespace varve::query {
namespace {

using edn::Form;

struct AggregateName {
  std::string_view name;
  bool counted;  // it takes a number before the variable
  Aggregate aggregate;
};

constexpr auto kAggregateNames = std::to_array<AggregateName>({
    {"count", false, Aggregate::kCount},
    {"sum", false, Aggregate::kSum},
    {"avg", false, Aggregate::kAvg},
    {"min", false, Aggregate::kMin},
    {"max", false, Aggregate::kMax},
    {"count-distinct", false, Aggregate::kCountDistinct},
    {"distinct", false, Aggregate::kDistinct},
    {"median", false, Aggregate::kMedian},
    {"variance", false, Aggregate::kVariance},
    {"stddev", false, Aggregate::kStddev},
    {"min", true, Aggregate::kLeast},
    {"sample", true, Aggregate::kLeast},
    {"max", true, Aggregate::kGreatest},
    {"rand", true, Aggregate::kRand},
});

class ResultParser {
 public:
  ResultParser(const Environment& environment, Program& program, const Limits& limits)
      : environment_(environment), program_(program), limits_(limits) {}

  Status parse(const Sections& sections) {
    const Forms elements = take_shape(sections.find);
    VARVE_TRY(check_length(elements, "a part of a query"));
    for (const Form& form : elements) {
      VARVE_TRY(parse_element(form, program_.find.emplace_back(FindElement{&form})));
      program_.header.columns.push_back(is_variable(form) ? form.text() : edn::print(form));
    }
    for (const Form& form : sections.with) VARVE_TRY(want(form));
    VARVE_TRY(parse_keys(sections.keys, Form::keyword));
    VARVE_TRY(parse_keys(sections.strs, Form::string));
    VARVE_TRY(parse_keys(sections.syms, Form::symbol));
    VARVE_TRY(parse_order(sections.order_by));
    VARVE_TRY(parse_bound(sections.offset, program_.offset));
    VARVE_TRY(parse_bound(sections.limit, program_.limit));
    if (program_.header.shape == Shape::kScalar || program_.header.shape == Shape::kTuple) {
      program_.limit = std::min<std::size_t>(program_.limit, 1);
      break_ties();
    } else if (!program_.order.empty()) {
      break_ties();
    }
    return {};
  }

 private:
  Forms take_shape(Forms find) {
    Shape& shape = program_.header.shape;
    if (find.size() == 2 && find[1].is_symbol(".")) {
      shape = Shape::kScalar;
      return find.first(1);
    }
    const Forms items = find[0].items();
    if (find.size() > 1 || !find[0].is_sequence() || items.empty() || is_application(find[0])) {
      return find;
    }
    shape = items.size() == 2 && items[1].is_symbol("...") ? Shape::kCollection : Shape::kTuple;
    return shape == Shape::kTuple ? items : items.first(1);
  }

  Result<Var> want(const Form& form) {
    if (!is_variable(form)) return bad_form(form, "is not a variable");
    const auto& names = program_.where.names;
    const auto var = static_cast<Var>(std::ranges::find(names, form.text()) - names.begin());
    if (var == names.size()) {
      return bad_form(form, "is wanted in the result, but nothing binds it",
                      "bind it under :where, or list it under :in");
    }
    program_.wanted.set(var);
    return var;
  }

  Result<std::size_t> parse_count(const Form& form) const {
    const Form& count = *environment_.value_of(&form);
    if (!count.is(edn::Kind::kLong) || count.as_long() < 0) {
      return placed<std::size_t>(bad_form(count, "is not a count", "use a whole number from 0"),
                                 form);
    }
    return count.as_long();
  }

  Status parse_element(const Form& form, FindElement& element) {
    if (!is_application(form)) {
      VARVE_ASSIGN(element.var, want(form));
      return {};
    }
    const Forms items = form.items();
    if (items[0].is_symbol("pull")) return parse_pull(form, element);
    const auto* found = std::ranges::find_if(kAggregateNames, [&](const AggregateName& known) {
      return items[0].is_symbol(known.name) && items.size() == (known.counted ? 3U : 2U);
    });
    if (found == kAggregateNames.end()) {
      return bad_form(form, "is not a known aggregate",
                      "use count, count-distinct, sum, avg, median, variance, stddev, min, max or "
                      "distinct of ?x, or min, max, sample or rand of n and ?x");
    }
    element.aggregate = found->aggregate;
    if (found->counted) {
      VARVE_ASSIGN(element.count, parse_count(items[1]));
    }
    VARVE_ASSIGN(element.var, want(items.back()));
    return {};
  }

  Status parse_pull(const Form& form, FindElement& element) {
    const Forms items = form.items();
    const bool named = items.size() == 4 && is_source(items[1]);
    if (!named && items.size() != 3)
      return bad_form(form, "is not a pull", "write (pull ?e [...])");
    VARVE_ASSIGN(element.db, environment_.database(named ? items[1].text().c_str() : "$", form));
    VARVE_ASSIGN(element.var, want(items[items.size() - 2]));
    const Form& pattern = *environment_.value_of(&items.back());
    VARVE_TRY(program_.copies.add(form_bytes(pattern) / sizeof(Form) * sizeof(PullSpec)));
    VARVE_ASSIGN(element.pull, parse_pull_pattern(*element.db, pattern, limits_));
    return {};
  }

  Status parse_keys(Forms names, Form (*make_key)(std::string)) {
    if (names.empty()) return {};
    Header& header = program_.header;
    if (!header.keys.empty())
      return bad_form(names[0], "begins a second of :keys, :strs and :syms");
    if (header.shape == Shape::kScalar || header.shape == Shape::kCollection) {
      return bad_form(names[0], "cannot be a key, since :find asks for bare values");
    }
    if (names.size() != program_.find.size()) {
      return bad_form(names[0], fmt::format("begins {} keys, but :find has {} elements",
                                            names.size(), program_.find.size()));
    }
    for (const Form& name : names) {
      if (name.text().empty() || name.is(edn::Kind::kTagged))
        return bad_form(name, "is not a key's name");
      Form key = make_key(name.text());
      if (std::ranges::count(header.keys, key) > 0) return bad_form(name, "occurs twice as a key");
      header.keys.push_back(std::move(key));
    }
    return {};
  }

  // By its form, its number from 0, or the variable that it pulls.
  Result<std::size_t> column_named(const Form& form) const {
    const auto& find = program_.find;
    for (std::size_t column = 0; column < find.size(); ++column) {
      const FindElement& element = find[column];
      if (*element.form == form || form == Form::integer(static_cast<std::int64_t>(column)) ||
          (element.pull && form.is_symbol(program_.where.names[element.var]))) {
        return column;
      }
    }
    return bad_form(form, "is not an element of :find", "add it there to order by it");
  }

  Status parse_order(Forms forms) {
    VARVE_TRY(check_length(forms, "a part of a query"));
    for (const Form& form : forms) {
      if (form.is_keyword("asc") || form.is_keyword("desc")) {
        if (program_.order.empty()) return bad_form(form, "must follow what it orders");
        program_.order.back().descending = form.is_keyword("desc");
      } else if (form.is_sequence() && !is_application(form)) {
        VARVE_TRY(parse_order(form.items()));
      } else {
        VARVE_ASSIGN(const std::size_t column, column_named(form));
        program_.order.push_back({column});
      }
    }
    return {};
  }

  // So that a page holds the same rows whatever the plan.
  void break_ties() {
    for (std::size_t column = 0; column < program_.find.size(); ++column) {
      if (std::ranges::count(program_.order, column, &SortKey::column) == 0) {
        program_.order.push_back({column});
      }
    }
  }

  Status parse_bound(Forms forms, std::size_t& bound) const {
    if (forms.size() > 1) return bad_form(forms[1], "follows a count that needs nothing more");
    if (forms.empty() || environment_.value_of(forms.data())->is(edn::Kind::kNil)) return {};
    VARVE_ASSIGN(bound, parse_count(forms[0]));
    return {};
  }

  const Environment& environment_;
  Program& program_;
  const Limits& limits_;
};

}  // namespace

Status parse_results(const Sections& sections, const Environment& environment, Program& program,
                     const Limits& limits) {
  return ResultParser(environment, program, limits).parse(sections);
}

}  // namespace varve::query
