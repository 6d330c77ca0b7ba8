#pragma once

#include <map>

#include "query/syntax/forms.h"
#include "query/syntax/program.h"

// The passes of compile().
namespace varve::query {

// A database, or else a collection of tuples.
struct Source {
  std::string_view name;
  const Db* db = nullptr;
  const edn::Form* rows = nullptr;
};

// What :in gives names to.
struct Environment {
  std::vector<Source> sources;
  std::vector<std::pair<std::string_view, const edn::Form*>> scalars;
  Forms rules;

  // `user` is the form that needs it.
  [[nodiscard]] Result<const Source*> source(std::string_view name, const edn::Form& user) const;
  [[nodiscard]] Result<const Db*> database(std::string_view name, const edn::Form& user) const;
  // The input that `form` names, or else the form itself.
  [[nodiscard]] const edn::Form* value_of(const edn::Form* form) const;
};

// A query's sections, in vector or map form. Each is empty if absent.
struct Sections {
  Forms find, with, in, where, keys, strs, syms, order_by, limit, offset;
};

// The variable called `symbol` in `body`, which gains it if need be.
Result<Var> declare(Body& body, const edn::Form& symbol);

// Turns clauses into a program's bodies and rules. Only rules that are used are read.
class ClauseParser {
 public:
  ClauseParser(Program& program, const Environment& environment, const Limits& limits)
      : program_(program), environment_(environment), limits_(limits) {}

  // Makes `binding` take its values from `value`.
  Status add_input(const edn::Form& binding, const edn::Form& value);
  // After the inputs.
  Status add_where(Forms clauses);

 private:
  struct Scope {
    Body& body;
    std::string_view source;  // of clauses that name none
    std::size_t depth = 0;
  };
  // A clause without its leading source.
  struct Parts {
    const edn::Form& form;
    std::string_view source;
    Forms items;
  };
  struct NamedRule {
    Rule* rule;
    std::string_view source;
  };
  using Symbols = std::vector<const edn::Form*>;

  Status parse_body(const Scope& scope, Forms clauses);
  Status flatten(const Scope& scope, Forms clauses, std::vector<Parts>& out);
  Status parse_clause(const Scope& scope, const Parts& parts);
  Status parse_pattern(const Scope& scope, const Parts& parts);
  Status parse_call(const Scope& scope, const Parts& parts);
  Status parse_not(const Scope& scope, const Parts& parts);
  Status parse_or(const Scope& scope, const Parts& parts);
  Status parse_invocation(const Scope& scope, const Parts& parts);
  Status parse_definitions(const NamedRule& named);
  Status add_body(Rule& rule, const edn::Form& form, const Symbols& parameters, Forms clauses,
                  std::string_view source, std::size_t depth);
  Status invoke(Body& body, const Rule& rule, const Symbols& parameters, bool negated);
  Status add(Body& body, Clause clause);
  Rule& new_rule(const edn::Form& form, std::size_t arity, std::size_t required);
  Result<const Rule*> named_rule(const Parts& parts);

  Program& program_;
  const Environment& environment_;
  const Limits& limits_;
  std::map<std::string_view, std::vector<const edn::Form*>> definitions_;
  std::vector<NamedRule> named_;
  std::size_t clauses_ = 0;
};

// Fills in everything about the results. The :where clauses have been parsed.
Status parse_results(const Sections& sections, const Environment& environment, Program& program,
                     const Limits& limits);

// Loads inputs, resolves idents and lookup refs, and turns predicates into ranges.
Status resolve_program(Program& program, Budget& budget);

// Notes in `body`'s patterns what its predicates leave of their values.
Status derive_ranges(Body& body, Budget& budget);

// Finds the rules that use each other, and refuses those that do so through `not`.
Status group_rules(Program& program);

}  // namespace varve::query
