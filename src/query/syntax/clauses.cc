#include <fmt/core.h>

#include <algorithm>

#include "query/syntax/parser.h"

namespace varve::query {
namespace {

using edn::Form;
using SymbolList = std::vector<const Form*>;

// Each clause costs the executor some stack.
constexpr std::size_t kMaxClauses = 1000;

Result<Var> add_variable(Body& body, std::string_view name, const Form& form) {
  if (body.names.size() == kMaxVariables) {
    return fail(Code::kLimit,
                fmt::format("a query or rule can have at most {} variables", kMaxVariables),
                place_of(form), "move some clauses into rules");
  }
  body.names.push_back(name);
  return static_cast<Var>(body.names.size() - 1);
}

Result<Term> parse_term(Body& body, const Form& form) {
  if (form.is_symbol("_")) return Term();
  if (is_variable(form)) {
    VARVE_ASSIGN(const Var var, declare(body, form));
    return Term::variable(var);
  }
  if (is_application(form)) {
    return bad_form(form, "cannot be nested",
                    "bind its result to a variable in a clause of its own");
  }
  VARVE_ASSIGN(Value value, query_value(form));
  return Term::constant(std::move(value));
}

Result<std::vector<Term>> parse_terms(Body& body, Forms forms) {
  std::vector<Term> terms;
  terms.reserve(std::max<std::size_t>(forms.size(), kPlaces));
  for (const Form& form : forms) {
    VARVE_ASSIGN(Term term, parse_term(body, form));
    terms.push_back(std::move(term));
  }
  return terms;
}

Result<std::vector<Term>> parse_binding(Body& body, const Form& form, Destructuring& shape) {
  Forms targets(&form, 1);
  const Forms items = form.is_sequence() ? form.items() : Forms();
  shape.many = (items.size() == 2 && items[1].is_symbol("...")) ||
               (items.size() == 1 && items[0].is_sequence());
  if (shape.many) targets = items.first(1);
  shape.tuple = targets[0].is_sequence();
  if (shape.tuple) targets = targets[0].items();
  const auto is_target = [](const Form& item) { return is_variable(item) || item.is_symbol("_"); };
  if (targets.empty() || !std::ranges::all_of(targets, is_target)) {
    return bad_form(form, "is not a binding", "write ?x, [?x ?y], [?x ...] or [[?x ?y]]");
  }
  return parse_terms(body, targets);
}

Status check_arity(const Form& form, std::size_t count, std::size_t least, std::size_t most) {
  if (count >= least && count <= most) return {};
  std::string wanted = std::to_string(least);
  if (most != least) wanted += most == Function::kAny ? " or more" : fmt::format(" to {}", most);
  return bad_form(
      form, fmt::format("has {} argument{}, but takes {}", count, count == 1 ? "" : "s", wanted));
}

// The variables that a clause shares with those around it.
void collect_variables(const Form& form, SymbolList& out) {
  if (is_variable(form)) out.push_back(&form);
  Forms items = form.items();
  if (!items.empty() && is_source(items[0])) items = items.subspan(1);
  if (items.size() > 1 && (items[0].is_symbol("not-join") || items[0].is_symbol("or-join"))) {
    items = items.subspan(1, 1);
  }
  for (const Form& item : items) collect_variables(item, out);
}

bool same_symbol(const Form* a, const Form* b) { return a->text() == b->text(); }

SymbolList free_variables(Forms clauses) {
  SymbolList symbols;
  for (const Form& clause : clauses) collect_variables(clause, symbols);
  std::ranges::sort(symbols, {}, &Form::text);
  symbols.erase(std::ranges::unique(symbols, same_symbol).begin(), symbols.end());
  return symbols;
}

struct Parameters {
  SymbolList symbols;
  std::size_t required = 0;
};

// `?a ?b`, or `[?a] ?b` to require that ?a is bound.
Result<Parameters> parse_parameters(Forms forms) {
  Parameters parameters;
  if (!forms.empty() && forms[0].is_sequence()) {
    for (const Form& form : forms[0].items()) parameters.symbols.push_back(&form);
    parameters.required = parameters.symbols.size();
    forms = forms.subspan(1);
  }
  for (const Form& form : forms) parameters.symbols.push_back(&form);
  for (const Form* symbol : parameters.symbols) {
    if (!is_variable(*symbol)) return bad_form(*symbol, "is not a variable");
  }
  return parameters;
}

Result<Parameters> parse_join_variables(const Form& form, Forms items) {
  if (items.size() < 3 || !items[1].is_sequence()) {
    return bad_form(form, "needs a vector of variables, and then clauses");
  }
  return parse_parameters(items[1].items());
}

Clause copy_clause(const Form& form, Var from, Var to) {
  return {
      &form, Call{.function = &same_value(), .args = {Term::variable(from)}}, {Term::variable(to)}};
}

}  // namespace

Result<Var> declare(Body& body, const Form& symbol) {
  const auto found = std::ranges::find(body.names, symbol.text());
  if (found != body.names.end()) return static_cast<Var>(found - body.names.begin());
  return add_variable(body, symbol.text(), symbol);
}

// A repeated variable becomes a new one that must equal it, so no step has to unify two terms.
Status ClauseParser::add(Body& body, Clause clause) {
  if (++clauses_ > kMaxClauses) {
    return fail(Code::kLimit,
                fmt::format("a query and its rules can have at most {} clauses", kMaxClauses),
                place_of(*clause.form), "pass many values as a collection under :in");
  }
  VarSet seen;
  for (Term& term : clause.terms) {
    if (term.is_in(seen)) {
      VARVE_ASSIGN(const Var twin, add_variable(body, body.names[term.var], *clause.form));
      VARVE_TRY(add(body, copy_clause(*clause.form, std::exchange(term.var, twin), twin)));
    }
    if (term.is_variable()) seen.set(term.var);
  }
  body.clauses.push_back(std::move(clause));
  return {};
}

Status ClauseParser::add_input(const Form& binding, const Form& value) {
  Data data{.value = &value};
  VARVE_ASSIGN(std::vector<Term> terms, parse_binding(program_.where, binding, data.shape));
  return add(program_.where, {&binding, std::move(data), std::move(terms)});
}

Status ClauseParser::add_where(Forms clauses) {
  for (const Form& definition : environment_.rules) {
    const Forms items = definition.items();
    if (!definition.is_sequence() || items.size() < 2 || !is_application(items[0])) {
      return bad_form(definition, "is not a rule", "write [(name ?x ...) clause ...]");
    }
    definitions_[items[0].items()[0].text()].push_back(&definition);
  }
  VARVE_TRY(parse_body({program_.where, "$"}, clauses));
  // Reading one rule may add others.
  for (std::size_t done = 0; done < named_.size();) {
    VARVE_TRY(parse_definitions(NamedRule(named_[done++])));
  }
  return {};
}

Status ClauseParser::flatten(const Scope& scope, Forms clauses, std::vector<Parts>& out) {
  for (const Form& form : clauses) {
    if (scope.depth >= limits_.max_nesting) return too_deep("clauses", limits_, form);
    Parts parts{form, scope.source, form.is_sequence() ? form.items() : Forms()};
    if (!parts.items.empty() && is_source(parts.items[0])) {
      parts.source = parts.items[0].text();
      parts.items = parts.items.subspan(1);
    }
    if (parts.items.empty()) {
      return bad_form(form, "is not a clause",
                      "write [?e :attribute ?v], [(f ?x) ?y] or (rule ?x)");
    }
    if (parts.items[0].is_symbol("and")) {
      VARVE_TRY(flatten({scope.body, parts.source, scope.depth + 1}, parts.items.subspan(1), out));
    } else {
      out.push_back(parts);
    }
  }
  return {};
}

Status ClauseParser::parse_body(const Scope& scope, Forms clauses) {
  std::vector<Parts> all;
  all.reserve(clauses.size());
  VARVE_TRY(flatten(scope, clauses, all));
  scope.body.clauses.reserve(scope.body.clauses.size() + all.size());
  // `not` comes last, since it joins on the variables that the others have.
  for (const bool negations : {false, true}) {
    for (const Parts& parts : all) {
      if (parts.items[0].is_symbol("not") == negations) VARVE_TRY(parse_clause(scope, parts));
    }
  }
  return {};
}

Status ClauseParser::parse_clause(const Scope& scope, const Parts& parts) {
  const Form& head = parts.items[0];
  if (head.is_symbol("not") || head.is_symbol("not-join")) return parse_not(scope, parts);
  if (head.is_symbol("or") || head.is_symbol("or-join")) return parse_or(scope, parts);
  if (is_name(head)) return parse_invocation(scope, parts);
  if (is_application(head)) return parse_call(scope, parts);
  if (head.is(edn::Kind::kList)) return bad_form(head, "does not begin with a function's name");
  return parse_pattern(scope, parts);
}

Status ClauseParser::parse_pattern(const Scope& scope, const Parts& parts) {
  VARVE_ASSIGN(const Source* source, environment_.source(parts.source, parts.form));
  VARVE_ASSIGN(std::vector<Term> terms, parse_terms(scope.body, parts.items));
  if (source->db == nullptr) {
    Data data{source->rows, {.many = true, .tuple = true}, Data::Origin::kSource};
    return add(scope.body, {&parts.form, std::move(data), std::move(terms)});
  }
  if (terms.size() > kPlaces) {
    return bad_form(parts.form, "has too many parts",
                    "a pattern is [entity attribute value tx added]");
  }
  terms.resize(kPlaces);
  return add(scope.body, {&parts.form, Pattern{.db = source->db}, std::move(terms)});
}

Status ClauseParser::parse_call(const Scope& scope, const Parts& parts) {
  const Form& form = parts.items[0];
  if (parts.items.size() > 2) {
    return bad_form(parts.form, "has more than one binding", "write [(f ?x) [?y ?z]] for a tuple");
  }
  Call call{.function = find_function(form.items()[0].text())};
  if (call.function == nullptr) {
    return bad_form(form.items()[0], "is not a known function", "see Functions in docs/queries.md");
  }
  Forms args = form.items().subspan(1);
  if (call.function->takes_source) {
    const bool named = !args.empty() && is_source(args[0]);
    const bool is_default = !named || args[0].is_symbol("$");
    VARVE_ASSIGN(call.db, environment_.database(is_default ? parts.source : args[0].text(), form));
    args = args.subspan(named ? 1 : 0);
  }
  VARVE_TRY(check_arity(form, args.size(), call.function->least, call.function->most));
  std::vector<Term> terms;
  if (parts.items.size() == 2) {
    VARVE_ASSIGN(terms, parse_binding(scope.body, parts.items[1], call.shape));
    if (call.function->name == "ground" && !args[0].is(edn::Kind::kSymbol) &&
        !args[0].is(edn::Kind::kNil)) {
      Data data{args.data(), call.shape, Data::Origin::kGround};
      return add(scope.body, {&parts.form, std::move(data), std::move(terms)});
    }
  }
  VARVE_ASSIGN(call.args, parse_terms(scope.body, args));
  if (std::ranges::any_of(call.args, &Term::is_blank)) {
    return bad_form(form, "has _ for an argument", "pass a variable or a constant");
  }
  return add(scope.body, {&parts.form, std::move(call), std::move(terms)});
}

Status ClauseParser::parse_not(const Scope& scope, const Parts& parts) {
  Forms clauses = parts.items.subspan(1);
  if (clauses.empty()) return bad_form(parts.form, "has no clauses");
  SymbolList shared;
  if (parts.items[0].is_symbol("not-join")) {
    VARVE_ASSIGN(Parameters parameters, parse_join_variables(parts.form, parts.items));
    shared = std::move(parameters.symbols);
    clauses = clauses.subspan(1);
  } else {
    shared = free_variables(clauses);
    const auto local = std::erase_if(shared, [&](const Form* symbol) {
      return std::ranges::count(scope.body.names, symbol->text()) == 0;
    });
    if (shared.empty() && local > 0) {
      return bad_form(parts.form, "shares no variable with the clauses around it",
                      "bind one outside it, or write (not-join [] ...)");
    }
  }
  Rule& rule = new_rule(parts.form, shared.size(), shared.size());
  VARVE_TRY(add_body(rule, parts.form, shared, clauses, parts.source, scope.depth + 1));
  return invoke(scope.body, rule, shared, true);
}

Status ClauseParser::parse_or(const Scope& scope, const Parts& parts) {
  Forms branches = parts.items.subspan(1);
  if (branches.empty()) return bad_form(parts.form, "has no clauses");
  Parameters parameters;
  if (parts.items[0].is_symbol("or-join")) {
    VARVE_ASSIGN(parameters, parse_join_variables(parts.form, parts.items));
    branches = branches.subspan(1);
  } else {
    parameters.symbols = free_variables(branches);
    for (const Form& branch : branches) {
      if (free_variables({&branch, 1}).size() == parameters.symbols.size()) continue;
      return bad_form(branch, "lacks variables that another branch of its `or` has",
                      "list the shared ones with or-join");
    }
  }
  Rule& rule = new_rule(parts.form, parameters.symbols.size(), parameters.required);
  for (const Form& branch : branches) {
    VARVE_TRY(
        add_body(rule, branch, parameters.symbols, {&branch, 1}, parts.source, scope.depth + 1));
  }
  return invoke(scope.body, rule, parameters.symbols, false);
}

Status ClauseParser::invoke(Body& body, const Rule& rule, const Symbols& parameters, bool negated) {
  Clause clause{rule.form, Invocation{&rule, negated}};
  for (const Form* symbol : parameters) {
    VARVE_ASSIGN(const Var var, declare(body, *symbol));
    clause.terms.push_back(Term::variable(var));
  }
  return add(body, std::move(clause));
}

Rule& ClauseParser::new_rule(const Form& form, std::size_t arity, std::size_t required) {
  auto rule = std::make_unique<Rule>();
  rule->form = &form;
  rule->id = program_.rules.size();
  rule->arity = arity;
  rule->required = first_variables(std::min(required, kMaxVariables));
  return *program_.rules.emplace_back(std::move(rule));
}

Status ClauseParser::add_body(Rule& rule, const Form& form, const Symbols& parameters,
                              Forms clauses, std::string_view source, std::size_t depth) {
  Body& body = rule.bodies.emplace_back(Body{&form});
  for (const Form* symbol : parameters) {
    VARVE_ASSIGN(const Var var, add_variable(body, symbol->text(), *symbol));
    VARVE_ASSIGN(const Var first, declare(body, *symbol));
    if (first == var) continue;
    VARVE_TRY(add(body, copy_clause(*symbol, first, var)));
    VARVE_TRY(add(body, copy_clause(*symbol, var, first)));
  }
  return parse_body({body, source, depth}, clauses);
}

// A rule is read once for each source that it is used on.
Result<const Rule*> ClauseParser::named_rule(const Parts& parts) {
  const Form& name = parts.items[0];
  for (const NamedRule& named : named_) {
    if (named.source == parts.source && named.rule->form->items()[0] == name) return named.rule;
  }
  const auto found = definitions_.find(name.text());
  if (found == definitions_.end()) {
    return bad_form(name, "is not a known rule",
                    find_function(name.text()) != nullptr
                        ? fmt::format("to call the function, write [{}]", edn::excerpt(parts.form))
                        : "pass its definition as the input %");
  }
  const Form& head = found->second.front()->items()[0];
  VARVE_ASSIGN(const Parameters parameters, parse_parameters(head.items().subspan(1)));
  named_.push_back({&new_rule(head, parameters.symbols.size(), 0), parts.source});
  return named_.back().rule;
}

Status ClauseParser::parse_invocation(const Scope& scope, const Parts& parts) {
  VARVE_ASSIGN(const Rule* rule, named_rule(parts));
  VARVE_TRY(check_arity(parts.form, parts.items.size() - 1, rule->arity, rule->arity));
  VARVE_ASSIGN(std::vector<Term> terms, parse_terms(scope.body, parts.items.subspan(1)));
  return add(scope.body, {&parts.form, Invocation{rule}, std::move(terms)});
}

Status ClauseParser::parse_definitions(const NamedRule& named) {
  Rule& rule = *named.rule;
  for (const Form* definition : definitions_[rule.form->items()[0].text()]) {
    const Form& head = definition->items()[0];
    VARVE_ASSIGN(const Parameters parameters, parse_parameters(head.items().subspan(1)));
    if (parameters.symbols.size() != rule.arity) {
      return bad_form(head, fmt::format("has other parameters than {}", edn::excerpt(*rule.form)),
                      "give each definition of a rule the same number");
    }
    VARVE_TRY(
        add_body(rule, head, parameters.symbols, definition->items().subspan(1), named.source, 0));
    rule.required |= first_variables(parameters.required);
  }
  return {};
}

}  // namespace varve::query
