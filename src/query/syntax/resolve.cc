// Values that users write are made to fit their use here, before planning. Were it left to the
// steps, an ident would match where a step looks it up, but not where one compares it.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "db/resolve.h"
#include "model/convert.h"
#include "model/tuple.h"
#include "query/functions/numbers.h"
#include "query/syntax/parser.h"

namespace varve::query {
namespace {

using edn::Form;

// What the patterns that a variable reaches expect of it.
struct Use {
  const Db* db = nullptr;
  const Attribute* attribute = nullptr;  // null for an entity
  bool mixed = false;

  [[nodiscard]] ValueType type() const {
    return attribute != nullptr ? attribute->type : ValueType::kRef;
  }
  void add(const Use& other) {
    mixed |= db != nullptr && type() != other.type();
    // Sources lie side by side, so this picks the first under :in.
    if (db != nullptr && db <= other.db) return;
    db = other.db;
    attribute = other.attribute;
  }
};

class UseFinder {
 public:
  void search(const Body& body, Var var) {
    for (const Clause& clause : body.clauses) {
      for (std::size_t place = 0; place < clause.terms.size(); ++place) {
        if (clause.terms[place].is_variable() && clause.terms[place].var == var)
          note(clause, place);
      }
    }
  }
  void note(const Clause& clause, std::size_t place) {
    if (const auto* pattern = clause.as<Pattern>()) {
      if (place == kV && pattern->attribute != nullptr) use.add({pattern->db, pattern->attribute});
      if (place == kE || place == kA || place == kTx) use.add({pattern->db});
    } else if (const auto* invocation = clause.as<Invocation>()) {
      if (!seen_.emplace(invocation->rule->id, place).second) return;
      for (const Body& body : invocation->rule->bodies) search(body, static_cast<Var>(place));
    }
  }

  Use use;

 private:
  std::set<std::pair<std::size_t, std::size_t>> seen_;
};

// A value that fits no such use is left as it is, and then matches nothing.
Result<Value> fit(Value value, const Use& use) {
  if (use.db == nullptr || use.mixed) return value;
  const ValueType type = use.type();
  if (type == ValueType::kRef) {
    VARVE_ASSIGN(const std::optional<EntityId> e, named_entity(*use.db, value));
    return e ? Value(id_value(*e)) : std::move(value);
  }
  if (type == ValueType::kTuple && value.type() == type) {
    std::vector<Value> items = tuple_items(value);
    const std::vector<AttrId>& parts = use.attribute->tuple_attrs;
    for (std::size_t i = 0; i < std::min(items.size(), parts.size()); ++i) {
      VARVE_ASSIGN(items[i], fit(items[i], {use.db, use.db->schema().attribute(parts[i])}));
    }
    return tuple_of_values(items);
  }
  if (value.type() == type || !is_number(value.type())) return value;
  return to_value(to_form(value), type).value_or(value);
}

// Reads a Data clause's value into its rows.
class Loader {
 public:
  Loader(Clause& clause, std::vector<Use> uses, Budget& budget)
      : clause_(clause),
        data_(*clause.as<Data>()),
        uses_(std::move(uses)),
        budget_(budget),
        width_(std::ranges::count_if(clause.terms, &Term::is_variable)),
        columns_(width_) {}

  Status load() {
    data_.rows = std::make_unique<RowSet>(width_, budget_);
    const bool is_map = data_.shape.many && data_.value->is(edn::Kind::kMap);
    if (data_.shape.many && !is_map && !is_collection(*data_.value))
      return mismatch(*data_.value, "a collection");
    const Forms items = data_.shape.many ? data_.value->items() : Forms(data_.value, 1);
    for (std::size_t i = 0; i < items.size(); i += is_map ? 2 : 1) {
      VARVE_TRY(is_map ? add_row(Form::vector({items[i], items[i + 1]})) : add_row(items[i]));
      if (rows_ == kBatchRows) VARVE_TRY(flush());
    }
    std::erase_if(clause_.terms, [](const Term& term) { return !term.is_variable(); });
    return flush();
  }

 private:
  [[nodiscard]] std::unexpected<Error> mismatch(const Form& value, std::string_view wanted) const {
    return bad_form(*clause_.form,
                    fmt::format("needs {}, but got {}", wanted, edn::excerpt(value)));
  }

  Status add_row(const Form& item) {
    const std::vector<Term>& terms = clause_.terms;
    if (data_.shape.tuple && !item.is_sequence()) return mismatch(item, "a tuple");
    const Forms cells = data_.shape.tuple ? item.items() : Forms(&item, 1);
    if (cells.size() < terms.size()) {
      if (data_.origin == Data::Origin::kSource) return {};
      return mismatch(item, fmt::format("a tuple of {}", terms.size()));
    }
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (!terms[i].is_constant()) continue;
      VARVE_ASSIGN(const Value value, query_value(cells[i]));
      if (value.view() != terms[i].value.view()) return {};
    }
    for (std::size_t i = 0, column = 0; i < terms.size(); ++i) {
      if (!terms[i].is_variable()) continue;
      VARVE_ASSIGN(const Value value, read_cell(cells[i], uses_[i]));
      columns_[column++].push_back(value);
    }
    ++rows_;
    return {};
  }

  [[nodiscard]] Result<Value> read_cell(const Form& cell, const Use& use) const {
    VARVE_ASSIGN(Value value, query_value(cell));
    VARVE_ASSIGN(value, placed(fit(std::move(value), use), *clause_.form));
    if (data_.origin == Data::Origin::kInput && use.db != nullptr && !use.mixed &&
        use.type() == ValueType::kRef && value.type() == ValueType::kTuple && is_lookup_ref(cell)) {
      return mismatch(cell, "an entity that exists");
    }
    return value;
  }

  Status flush() {
    Columns batch{std::exchange(rows_, 0)};
    for (Vector& column : columns_) batch.vectors.push_back(share(std::exchange(column, {})));
    VARVE_TRY(data_.rows->insert(batch));
    return budget_.tick(batch.rows);
  }

  Clause& clause_;
  Data& data_;
  std::vector<Use> uses_;  // by term
  Budget& budget_;
  std::size_t width_;
  std::vector<Vector> columns_;
  std::size_t rows_ = 0;
};

Use use_of(const Program& program, const Body& body, const Term& term) {
  if (!term.is_variable()) return {};
  UseFinder finder;
  finder.search(body, term.var);
  if (&body != &program.where) return finder.use;
  for (const FindElement& element : program.find) {
    if (element.pull && element.var == term.var) finder.use.add({element.db});
  }
  return finder.use;
}

// Makes a variable a constant wherever one can stand, and says whether it is still in use.
Result<bool> substitute(Program& program, const Clause& origin, Var var, ValueView value) {
  const auto replace = [&](std::vector<Term>& terms) -> Status {
    for (Term& term : terms) {
      if (!term.is_variable() || term.var != var) continue;
      VARVE_TRY(program.copies.add(weight_of(value)));
      term = Term::constant(Value(value));
    }
    return {};
  };
  bool in_use = program.wanted[var];
  for (Clause& clause : program.where.clauses) {
    if (Call* call = clause.as<Call>()) VARVE_TRY(replace(call->args));
    if (clause.as<Pattern>() != nullptr || clause.as<Invocation>() != nullptr)
      VARVE_TRY(replace(clause.terms));
    in_use |= &clause != &origin && variables_of(clause.terms)[var];
  }
  return in_use;
}

// Inputs of one row become constants, which the planner can estimate and make ranges of.
Status inline_inputs(Program& program) {
  std::vector<Clause>& clauses = program.where.clauses;
  for (auto clause = clauses.begin(); clause != clauses.end();) {
    const Data* data = clause->as<Data>();
    const bool is_constant = data != nullptr && !data->shape.many;
    bool in_use = !is_constant;
    for (std::size_t i = 0; is_constant && i < clause->terms.size(); ++i) {
      VARVE_ASSIGN(const bool used,
                   substitute(program, *clause, clause->terms[i].var, data->rows->table()[i][0]));
      in_use |= used;
    }
    clause = in_use ? clause + 1 : clauses.erase(clause);
  }
  return {};
}

// Whether a property of the attribute is as it was at the time of the view.
Result<bool> held_in_view(const Db& db, const Attribute& attribute, AttrId property) {
  if (db.view().last >= db.basis()) return true;
  VARVE_ASSIGN(const index::Slice changes,
               db.current()
                   .history()
                   .since(db.view().last)
                   .scan(index::Range::values(entity_of(attribute.id), property))
                   .next());
  return changes.empty();
}

// The nearest name to :a/_b is :a/b, but taking that advice would turn the pattern's meaning
// around.
Status refuse_reversed(const Schema& schema, ValueView name, const Form& pattern) {
  if (name.type() != ValueType::kKeyword) return {};
  const std::optional<std::string> forward = forward_ident(name.text());
  if (!forward || schema.attribute(name.text()) != nullptr) return {};
  if (schema.attribute(*forward) == nullptr) return {};
  return bad_form(pattern, "has a reverse attribute, which only pulls and transactions take",
                  fmt::format("use :{}, and swap the entity and the value", *forward));
}

Status resolve_attribute_of(Clause& clause) {
  auto* pattern = clause.as<Pattern>();
  if (pattern == nullptr || pattern->attribute != nullptr || !clause.terms[kA].is_constant())
    return {};
  const Db& db = *pattern->db;
  VARVE_TRY(refuse_reversed(db.schema(), clause.terms[kA].value, *clause.form));
  VARVE_ASSIGN(pattern->attribute,
               placed(named_attribute(db.schema(), clause.terms[kA].value), *clause.form));
  const Attribute& attribute = *pattern->attribute;
  clause.terms[kA].value = Value(id_value(entity_of(attribute.id)));
  if (db.is_history()) return {};
  if (!attribute.many) {
    VARVE_ASSIGN(pattern->single, held_in_view(db, attribute, builtin::kCardinality));
  }
  if (attribute.unique != Uniqueness::kNone) {
    VARVE_ASSIGN(pattern->unique, held_in_view(db, attribute, builtin::kUnique));
  }
  return {};
}

bool can_match(const Pattern& pattern, std::size_t place, ValueView value) {
  if (place == kAdded) return value.type() == ValueType::kBoolean;
  if (place != kV) return value.type() == ValueType::kLong && value.word() >= 0;
  if (pattern.attribute == nullptr) return !value.is_nil();
  return stored_value(pattern.db->schema(), *pattern.attribute, value).has_value();
}

Status resolve_constants(Clause& clause) {
  for (std::size_t place = 0; place < clause.terms.size(); ++place) {
    Term& term = clause.terms[place];
    if (!term.is_constant()) continue;
    UseFinder finder;
    finder.note(clause, place);
    VARVE_ASSIGN(term.value, placed(fit(std::move(term.value), finder.use), *clause.form));
    if (auto* pattern = clause.as<Pattern>())
      pattern->impossible |= !can_match(*pattern, place, term.value);
  }
  return {};
}

void note_variables(Clause& clause) {
  if (const Call* call = clause.as<Call>()) clause.needs = variables_of(call->args);
  if (const auto* invocation = clause.as<Invocation>()) {
    for (std::size_t place = 0; place < clause.terms.size(); ++place) {
      const Term& term = clause.terms[place];
      if (invocation->rule->required[place] && term.is_variable()) clause.needs.set(term.var);
    }
  }
  clause.variables = clause.needs | variables_of(clause.terms);
}

template <typename Visit>
Status for_each_clause(const std::vector<Body*>& bodies, const Visit& visit) {
  for (Body* body : bodies) {
    for (Clause& clause : body->clauses) VARVE_TRY(visit(*body, clause));
  }
  return {};
}

}  // namespace

Status resolve_program(Program& program, Budget& budget) {
  std::vector<Body*> bodies = {&program.where};
  for (const auto& rule : program.rules) {
    for (Body& body : rule->bodies) bodies.push_back(&body);
  }
  VARVE_TRY(
      for_each_clause(bodies, [](Body&, Clause& clause) { return resolve_attribute_of(clause); }));
  VARVE_TRY(for_each_clause(bodies, [&](const Body& body, Clause& clause) {
    const Data* data = clause.as<Data>();
    if (data == nullptr) return Status();
    std::vector<Use> uses;
    uses.reserve(clause.terms.size());
    for (const Term& term : clause.terms) uses.push_back(use_of(program, body, term));
    return Loader(clause, std::move(uses), budget).load();
  }));
  VARVE_TRY(inline_inputs(program));
  VARVE_TRY(for_each_clause(bodies, [](Body&, Clause& clause) -> Status {
    note_variables(clause);
    VARVE_TRY(resolve_attribute_of(clause));
    return resolve_constants(clause);
  }));
  for (Body* body : bodies) VARVE_TRY(derive_ranges(*body, budget));
  return {};
}

}  // namespace varve::query
