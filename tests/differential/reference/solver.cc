#include "differential/reference/solver.h"

#include <algorithm>

namespace varve::reference {
namespace {

constexpr std::size_t kMaxRows = 8000;
constexpr std::size_t kMaxWork = 1'500'000;

Row restrict(const Row& row, std::span<const Form> variables) {
  Row part;
  for (const Form& variable : variables) {
    if (const auto found = row.find(variable.text()); found != row.end()) part.insert(*found);
  }
  return part;
}

// The term's value if the row gives it one; else the term.
const Form& substitute(const Form& term, const Row& row) {
  const auto found = is_variable(term) ? row.find(term.text()) : row.end();
  return found == row.end() ? term : found->second;
}

Forms substitute(std::span<const Form> terms, const Row& row) {
  Forms values;
  for (const Form& term : terms) values.push_back(substitute(term, row));
  return values;
}

bool is_open(const Form& term) { return term.is(Kind::kSymbol); }

// All facts that match a pattern, among others.
const FactTable::Group& candidates(const FactTable& facts, const Forms& pattern) {
  if (!is_open(pattern[0])) return facts.with_entity(pattern[0].as_long());
  if (!is_open(pattern[2])) return facts.with_value(pattern[2]);
  if (!is_open(pattern[1])) return facts.with_attribute(pattern[1].as_long());
  throw Unanswerable("the model lacks the schema's own datoms");
}

// Whether a pattern among `clauses` shows that `variable` is an entity.
bool is_entity_in(std::span<const Form> clauses, const std::string& variable) {
  return std::ranges::any_of(clauses, [&](const Form& clause) {
    const auto terms = clause.items();
    if (!clause.is(Kind::kVector)) return false;
    return terms[0].is_symbol(variable) ||
           (terms.size() > 2 && terms[1].is(Kind::kKeyword) && terms[2].is_symbol(variable));
  });
}

const std::string& rule_name(const Form& rule) { return rule.items()[0].items()[0].text(); }

void collect_symbols(const Form& form, std::set<std::string>& symbols) {
  if (form.is(Kind::kSymbol)) symbols.insert(form.text());
  for (const Form& item : form.items()) collect_symbols(item, symbols);
}

}  // namespace

Forms variables_of(std::span<const Form> forms) {
  Forms all;
  for (std::size_t i = 0; i < forms.size(); ++i) {
    if (forms[i].is_symbol("not-join") || forms[i].is_symbol("or-join")) {
      return variables_of(forms[i + 1].items());
    }
    const Forms inner = is_variable(forms[i]) ? Forms{forms[i]} : variables_of(forms[i].items());
    all.insert(all.end(), inner.begin(), inner.end());
  }
  return all;
}

const Form& value_of(const Form& variable, const Row& row) {
  const auto found = row.find(variable.text());
  if (found == row.end()) throw Unanswerable(variable.text() + " is unbound");
  return found->second;
}

Rows Solver::solve(std::span<const Form> clauses, Rows rows, const std::string& source) {
  for (const Form& clause : clauses) rows = solve_clause(clause, rows, source);
  return rows;
}

Rows Solver::solve_clause(const Form& clause, const Rows& rows, std::string source) {
  Terms terms = clause.items();
  if (is_source(terms[0])) {
    source = terms[0].text();
    terms = terms.subspan(1);
  }
  if (clause.is(Kind::kVector)) {
    return terms[0].is(Kind::kList) ? apply_expression(terms, rows, source)
                                    : match_pattern(terms, rows, source);
  }
  const std::string& name = terms[0].text();
  const Terms rest = terms.subspan(1);
  if (name == "and") return solve(rest, rows, source);
  if (name == "not") return negate(variables_of(rest), rest, rows, source);
  if (name == "not-join") return negate(rest[0].items(), rest.subspan(1), rows, source);
  if (name == "or") return unite(variables_of(rest), rest, rows, source);
  if (name == "or-join") return unite(rest[0].items(), rest.subspan(1), rows, source);
  return call_rule(name, rest, rows, source);
}

Rows Solver::match_pattern(Terms terms, const Rows& rows, const std::string& source) {
  Forms pattern = constants(terms, source);
  if (pattern[1].is(Kind::kKeyword)) {
    pattern[1] = Form::integer(model_.attribute(pattern[1].text())->id);
  }
  pattern.resize(std::max<std::size_t>(pattern.size(), 3), Form::symbol("_"));
  Rows out;
  for (const Row& row : rows) {
    const Forms known = substitute(pattern, row);
    for (const Fact* fact : candidates(sources_.at(source).facts, known)) {
      const Forms datom = {Form::integer(fact->e), Form::integer(fact->a), fact->v,
                           Form::integer(kFirstTransaction + fact->t), Form::boolean(fact->added)};
      join(known, datom, row, out);
    }
  }
  return out;
}

Rows Solver::apply_expression(Terms terms, const Rows& rows, const std::string& source) {
  Rows out;
  for (const Row& row : rows) {
    const Form result = evaluate(terms[0].items(), row, source);
    if (result.is(Kind::kNil)) continue;
    if (terms.size() > 1) {
      out.merge(bind(terms[1], result, row));
    } else if (result.as_boolean()) {
      out.insert(row);
    }
  }
  return out;
}

Form Solver::evaluate(Terms call, const Row& row, const std::string& source) {
  const std::string& name = call[0].text();
  Forms args;
  for (const Form& term : call.subspan(1)) {
    args.push_back(is_variable(term) ? value_of(term, row) : constant(term, source));
  }
  if (!is_source(args[0])) return reference::call(name, args);

  const FactTable& facts = sources_.at(args[0].is_symbol("$") ? source : args[0].text()).facts;
  const auto first_value = [&](const Form& attribute) {
    const Forms values = facts.values(args[1].as_long(), model_.attribute(attribute.text())->id);
    return values.empty() ? Form() : values[0];
  };
  if (name == "get-some") {
    for (const Form& attribute : std::span(args).subspan(2)) {
      const Form id = Form::integer(model_.attribute(attribute.text())->id);
      if (Form v = first_value(attribute); !v.is(Kind::kNil)) return Form::vector({id, v});
    }
    return {};
  }
  const Form v = first_value(args[2]);
  if (name == "missing?") return Form::boolean(v.is(Kind::kNil));
  return v.is(Kind::kNil) ? args[3] : v;
}

Rows Solver::negate(Terms shared, Terms body, const Rows& rows, const std::string& source) {
  Rows out;
  for (const Row& row : rows) {
    Row part;
    for (const Form& variable : shared) part[variable.text()] = value_of(variable, row);
    if (solve(body, {part}, source).empty()) out.insert(row);
  }
  return out;
}

Rows Solver::unite(Terms shared, Terms branches, const Rows& rows, const std::string& source) {
  Rows out;
  for (const Row& row : rows) {
    for (const Form& branch : branches) {
      for (const Row& found : solve_clause(branch, {restrict(row, shared)}, source)) {
        join(shared, substitute(shared, found), row, out);
      }
    }
  }
  return out;
}

Rows Solver::call_rule(const std::string& name, Terms args, const Rows& rows,
                       const std::string& source) {
  const bool recursive = reachable_from(name).contains(name);
  const Forms terms = constants(args, source);
  Rows out;
  for (const Row& row : rows) {
    const Forms known = substitute(terms, row);
    const Tuples derived = recursive ? Tuples{} : derive(name, known, source);
    for (const Forms& tuple : recursive ? fixpoint(name, source) : derived) {
      join(known, tuple, row, out);
    }
  }
  return out;
}

// Runs each definition once. An argument that is not known is a symbol, or missing.
Solver::Tuples Solver::derive(const std::string& name, const Forms& known,
                              const std::string& source) {
  Tuples tuples;
  for (const Form& rule : rules_.items()) {
    if (rule_name(rule) != name) continue;
    const Forms head = variables_of(rule.items()[0].items());
    Row start;
    for (std::size_t i = 0; i < known.size(); ++i) {
      if (!is_open(known[i])) start[head[i].text()] = known[i];
    }
    for (const Row& row : solve(rule.items().subspan(1), {start}, source)) {
      Forms tuple;
      for (const Form& variable : head) tuple.push_back(value_of(variable, row));
      tuples.insert(tuple);
    }
  }
  return tuples;
}

// While a rule is being computed, calls to it and to those that call it back see what there is.
const Solver::Tuples& Solver::fixpoint(const std::string& name, const std::string& source) {
  if (tables_.contains({name, source})) return tables_[{name, source}];
  std::set<std::string> group = reachable_from(name);
  std::erase_if(group, [&](const auto& other) { return !reachable_from(other).contains(name); });
  for (const std::string& member : group) tables_[{member, source}] = {};
  for (bool grew = true; grew;) {
    grew = false;
    for (const std::string& member : group) {
      Tuples tuples = derive(member, {}, source);
      grew |= tuples.size() > tables_[{member, source}].size();
      tables_[{member, source}] = std::move(tuples);
    }
  }
  return tables_[{name, source}];
}

std::set<std::string> Solver::reachable_from(const std::string& name) const {
  std::set<std::string> symbols;
  for (std::size_t known = SIZE_MAX; known != symbols.size();) {
    known = symbols.size();
    for (const Form& rule : rules_.items()) {
      if (rule_name(rule) != name && !symbols.contains(rule_name(rule))) continue;
      for (const Form& clause : rule.items().subspan(1)) collect_symbols(clause, symbols);
    }
  }
  return symbols;
}

Rows Solver::bind_input(const Form& binding, const Form& input, const Rows& rows, Terms clauses) {
  const Forms variables = variables_of(std::span(&binding, 1));
  Rows out;
  for (Row given : bind(binding, input, {})) {
    for (auto& [variable, value] : given) {
      if (value.is(Kind::kVector) && !is_entity_in(clauses, variable)) {
        throw Unanswerable("the input may be a lookup ref or a tuple");
      }
      value = constant(value, "$");
      if (value.is(Kind::kNil)) throw Unanswerable("an input names no entity");
    }
    for (const Row& row : rows) join(variables, substitute(variables, given), row, out);
  }
  return out;
}

Rows Solver::bind(const Form& binding, const Form& value, const Row& row) {
  const Terms terms = binding.items();
  Rows out;
  if (binding.is(Kind::kSymbol)) {
    join(std::span(&binding, 1), {value}, row, out);
  } else if (terms[0].is(Kind::kVector) || terms.back().is_symbol("...")) {
    for (const Form& item : value.items()) out.merge(bind(terms[0], item, row));
  } else {
    join(terms, Forms(value.items().begin(), value.items().end()), row, out);
  }
  return out;
}

// Adds `row` to `out`, extended so that each term equals its value, if that can be done.
void Solver::join(Terms terms, const Forms& values, const Row& row, Rows& out) {
  if (++work_ > kMaxWork || out.size() > kMaxRows) throw Unanswerable("the query is too large");
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (!is_open(terms[i]) && terms[i] != values[i]) return;
  }
  Row extended = row;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (!is_variable(terms[i])) continue;
    if (extended.emplace(terms[i].text(), values[i]).first->second != values[i]) return;
  }
  work_ += 20;
  out.insert(std::move(extended));
}

// Any way to name an entity becomes its id; a lookup ref that finds none becomes nil.
Form Solver::constant(const Form& term, const std::string& source) const {
  if (term.is_tagged("eid")) return term.inner();
  if (term.is_tagged("tx")) return Form::integer(kFirstTransaction + term.inner().as_long());
  if (!term.is(Kind::kVector) || term.items().size() != 2) return term;
  const Attribute* key = model_.attribute(term.items()[0].text());
  if (key == nullptr) return term;
  const Forms holders = sources_.at(source).names.holders(key->id, term.items()[1]);
  if (holders.size() > 1) throw Unanswerable("the value was not yet unique");
  return holders.empty() ? Form() : holders[0];
}

Forms Solver::constants(Terms terms, const std::string& source) const {
  Forms resolved;
  for (const Form& term : terms) resolved.push_back(constant(term, source));
  return resolved;
}

}  // namespace varve::reference
