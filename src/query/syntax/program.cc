#include "query/syntax/program.h"

#include <fmt/core.h>

#include <algorithm>

#include "query/syntax/parser.h"

namespace varve::query {
namespace {

using edn::Form;

Result<Forms*> section_named(Sections& sections, const Form& key) {
  static constexpr auto kSections = std::to_array<std::pair<std::string_view, Forms Sections::*>>({
      {"find", &Sections::find},
      {"with", &Sections::with},
      {"in", &Sections::in},
      {"where", &Sections::where},
      {"keys", &Sections::keys},
      {"strs", &Sections::strs},
      {"syms", &Sections::syms},
      {"order-by", &Sections::order_by},
      {"limit", &Sections::limit},
      {"offset", &Sections::offset},
  });
  for (const auto& [name, member] : kSections) {
    if (!key.is_keyword(name)) continue;
    if (!(sections.*member).empty()) return bad_form(key, "occurs twice in the query");
    return &(sections.*member);
  }
  return bad_form(
      key, "does not begin a part of a query",
      "use :find, :with, :in, :where, :keys, :strs, :syms, :order-by, :limit or :offset");
}

bool ends_section(const Form& form) {
  return form.is(edn::Kind::kKeyword) && !form.is_keyword("asc") && !form.is_keyword("desc");
}

Result<Sections> split_sections(const Form& query) {
  const bool is_map = query.is(edn::Kind::kMap);
  if (!is_map && !query.is_sequence()) {
    return bad_form(query, "is not a query", "write [:find ?x :where ...]");
  }
  Sections sections;
  for (Forms rest = query.items(); !rest.empty();) {
    VARVE_ASSIGN(Forms * section, section_named(sections, rest.front()));
    rest = rest.subspan(1);
    const auto size = is_map ? 1 : std::ranges::find_if(rest, ends_section) - rest.begin();
    *section = is_map && rest.front().is_sequence() ? rest.front().items() : rest.first(size);
    if (section != &sections.where) VARVE_TRY(check_length(*section, "a part of a query"));
    rest = rest.subspan(size);
  }
  if (sections.find.empty()) return bad_form(query, "has nothing to find", "begin with :find ?x");
  return sections;
}

// Whether the input is a pull pattern, which is not a value and binds no variable.
bool names_pull_pattern(const Form& input, Forms find) {
  return is_name(input) || std::ranges::any_of(find, [&](const Form& element) {
           const Forms items = element.items();
           if (!is_application(element)) return names_pull_pattern(input, items);
           return items.front().is_symbol("pull") && items.back() == input;
         });
}

Status take_argument(const Form& input, const Form& arg, Forms find, Environment& environment,
                     ClauseParser& parser) {
  if (is_source(input)) {
    if (!is_collection(arg)) return bad_form(input, "needs a database or a collection of tuples");
    environment.sources.push_back({input.text(), nullptr, &arg});
    return {};
  }
  if (input.is_symbol("%")) {
    if (!is_collection(arg)) return bad_form(arg, "is not a vector of rules");
    environment.rules = arg.items();
    return {};
  }
  if (input.is(edn::Kind::kSymbol)) environment.scalars.emplace_back(input.text(), &arg);
  return names_pull_pattern(input, find) ? Status() : parser.add_input(input, arg);
}

Status take_inputs(const Sections& sections, Inputs inputs, Environment& environment,
                   ClauseParser& parser) {
  if (sections.in.empty() && !inputs.sources.empty()) {
    environment.sources.push_back({"$", &inputs.sources.front()});
  }
  for (const Form& input : sections.in) {
    if ((is_source(input) || input.is_symbol("%")) && std::ranges::count(sections.in, input) > 1) {
      return bad_form(input, "occurs twice under :in");
    }
    if (is_source(input) && !inputs.sources.empty()) {
      environment.sources.push_back({input.text(), &inputs.sources.front()});
      inputs.sources = inputs.sources.subspan(1);
      continue;
    }
    if (inputs.args.empty()) {
      return bad_form(input, "was given no value", "pass an argument for each input under :in");
    }
    VARVE_TRY(take_argument(input, inputs.args.front(), sections.find, environment, parser));
    inputs.args = inputs.args.subspan(1);
  }
  if (inputs.args.empty()) return {};
  return bad_form(inputs.args.front(), "is an argument that the query does not take",
                  "name it under :in");
}

}  // namespace

Result<const Source*> Environment::source(std::string_view name, const Form& user) const {
  const auto found = std::ranges::find(sources, name, &Source::name);
  if (found != sources.end()) return &*found;
  return bad_form(user, fmt::format("reads {}, which is not an input", name),
                  fmt::format("list {} under :in", name));
}

Result<const Db*> Environment::database(std::string_view name, const Form& user) const {
  VARVE_ASSIGN(const Source* found, source(name, user));
  if (found->db != nullptr) return found->db;
  return bad_form(user, fmt::format("needs a database, but {} is a collection", name));
}

const Form* Environment::value_of(const Form* form) const {
  for (const auto& [name, value] : scalars) {
    if (form->is_symbol(name)) return value;
  }
  return form;
}

Result<Program> compile(const Form& query, const Inputs& inputs, Budget& budget) {
  VARVE_ASSIGN(const Sections sections, split_sections(query));
  Program program{.copies = Charge(budget)};
  program.where.form = &query;
  Environment environment;
  ClauseParser parser(program, environment, budget.limits());
  VARVE_TRY(take_inputs(sections, inputs, environment, parser));
  VARVE_TRY(parser.add_where(sections.where));
  VARVE_TRY(parse_results(sections, environment, program, budget.limits()));
  VARVE_TRY(group_rules(program));
  VARVE_TRY(resolve_program(program, budget));
  return program;
}

std::vector<Var> members(const VarSet& set) {
  std::vector<Var> vars;
  const std::size_t count = set.count();
  vars.reserve(count);
  for (Var var = 0; vars.size() < count; ++var) {
    if (set[var]) vars.push_back(var);
  }
  return vars;
}

VarSet variables_of(std::span<const Term> terms) {
  VarSet set;
  for (const Term& term : terms) {
    if (term.is_variable()) set.set(term.var);
  }
  return set;
}

}  // namespace varve::query
