#include "service/query_types.h"

#include <algorithm>
#include <array>

#include "model/convert.h"
#include "query/syntax/forms.h"

namespace varve::service {
namespace {

using edn::Form;
using edn::Kind;
using query::Forms;
using query::is_application;
using query::is_source;
using query::is_variable;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

const Attribute* nameless_attribute(ValueType type) {
  static const auto kAttributes = [] {
    std::array<Attribute, raw(ValueType::kTop)> attributes;
    for (std::size_t i = 0; i < attributes.size(); ++i) {
      attributes[i].type = static_cast<ValueType>(i);
    }
    return attributes;
  }();
  return &kAttributes[raw(type)];
}

// The variables of a binding or of a rule's head, in order.
void collect_variables(const Form& form, std::vector<const Form*>& variables) {
  if (is_variable(form)) variables.push_back(&form);
  for (const Form& item : form.items()) collect_variables(item, variables);
}

}  // namespace

QueryOutline::QueryOutline(const Form& query) {
  const auto part = [&](std::string_view name) -> Forms {
    if (query.is(Kind::kMap)) {
      const Form* given = query.find(name);
      return given != nullptr ? given->items() : Forms();
    }
    const Forms items = query.items();
    const auto key = std::ranges::find_if(items, [&](const Form& f) { return f.is_keyword(name); });
    if (key == items.end()) return {};
    return {key + 1,
            std::find_if(key + 1, items.end(), [](const Form& f) { return f.is(Kind::kKeyword); })};
  };
  find = part("find");
  in = part("in");
  where = part("where");
}

QueryTypes::QueryTypes(const QueryOutline& query, const Form& rules, std::span<const Db> sources,
                       Evidence evidence)
    : dbs_(sources), evidence_(evidence), input_names_(query.input_names) {
  for (const Form& input : query.in) {
    if (!is_source(input)) continue;
    const std::size_t place = schemas_.size();
    schemas_.emplace(input.text(), place < dbs_.size() ? &dbs_[place].schema() : nullptr);
  }
  for (const Form& clause : query.where) read_clause(clause);
  for (const Form& element : query.find) {
    const Forms items = element.items();
    for (const Form& inner : is_application(element) ? Forms(&element, 1) : items) {
      const Forms call = inner.items();
      if (call.size() > 2 && call[0].is_symbol("pull"))
        note(call[call.size() - 2], ValueType::kRef);
    }
  }
  for (const Form& rule : rules.items()) read_rule(rule);
  settle_tuples();
}

void QueryTypes::settle_tuples() {
  for (const auto& [tuple, place, part] : tuple_parts_) {
    const std::optional<Type> type = nodes_[root_of(tuple)].type;
    if (!type || place >= type->attribute->tuple_attrs.size()) continue;
    settle(part, Type{type->schema, type->schema->attribute(type->attribute->tuple_attrs[place])});
  }
}

std::optional<QueryTypes::Type> QueryTypes::of(const Form& variable) const {
  const auto found = is_variable(variable) ? names_.find("0" + variable.text()) : names_.end();
  if (found == names_.end()) return std::nullopt;
  const Node& root = nodes_[root_of(found->second)];
  return root.mixed ? std::nullopt : root.type;
}

std::optional<ValueType> QueryTypes::of_column(const Form& element) const {
  const Form* variable = &element;
  if (is_application(element) && element.items().size() == 2) {
    const std::string& name = element.items()[0].text();
    if (is_one_of(name, {"count", "count-distinct"})) return ValueType::kLong;
    if (is_one_of(name, {"min", "max", "median"})) variable = &element.items()[1];
  }
  const std::optional<Type> type = of(*variable);
  return type ? std::optional(type->attribute->type) : std::nullopt;
}

void QueryTypes::read_rule(const Form& rule) {
  if (rule.items().empty() || !is_application(rule.items()[0])) return;
  ++scope_;
  const Form& head = rule.items()[0];
  std::vector<const Form*> parameters;
  collect_variables(head, parameters);
  Places& places = rules_[head.items()[0].text()];
  for (std::size_t i = 0; i < parameters.size(); ++i) pass(places, i, *parameters[i]);
  for (const Form& clause : rule.items().subspan(1)) read_clause(clause);
}

void QueryTypes::read_clause(const Form& clause) {
  Forms items = clause.items();
  const Schema* schema = nullptr;
  if (!items.empty() && is_source(items[0])) {
    const auto found = schemas_.find(items[0].text());
    if (found != schemas_.end()) schema = found->second;
    if (found != schemas_.end() && schema == nullptr) return;
    items = items.subspan(1);
  }
  if (items.empty()) return;
  if (is_application(items[0])) {
    return read_call(items[0].items(), items.size() > 1 ? &items[1] : nullptr);
  }
  if (!query::is_name(items[0])) return read_pattern(items, schema);
  const std::string& name = items[0].text();
  const bool joins = is_one_of(name, {"not-join", "or-join"});
  if (joins || is_one_of(name, {"not", "or", "and"})) {
    for (std::size_t i = joins ? 2 : 1; i < items.size(); ++i) read_clause(items[i]);
    return;
  }
  Places& places = rules_[name];
  for (std::size_t i = 1; i < items.size(); ++i) {
    if (is_variable(items[i])) pass(places, i - 1, items[i]);
  }
}

void QueryTypes::pass(Places& rule, std::size_t place, const Form& variable) {
  const std::size_t node = node_of(variable);
  link(rule.try_emplace(place, node).first->second, node);
}

void QueryTypes::read_pattern(Forms terms, const Schema* schema) {
  constexpr std::size_t kValuePlace = 2;
  constexpr std::size_t kAddedPlace = 4;
  for (std::size_t place = 0; place < terms.size(); ++place) {
    if (place != kValuePlace) {
      note(terms[place], place == kAddedPlace ? ValueType::kBoolean : ValueType::kRef);
    } else if (is_variable(terms[place])) {
      settle(node_of(terms[place]), attribute_type(terms[1], schema));
    }
  }
}

void QueryTypes::read_call(Forms call, const Form* result) {
  std::string_view name = call[0].text();
  if (const std::size_t slash = name.find('/'); slash < name.size() - 1) {
    name.remove_prefix(slash + 1);
  }
  const Forms args = call.subspan(1);
  std::vector<const Form*> bound;
  if (result != nullptr) collect_variables(*result, bound);
  const bool binds_one = result != nullptr && is_variable(*result);

  if (name == "get-else" && args.size() == 4 && binds_one) {
    note(args[1], ValueType::kRef);
    settle(node_of(*result), attribute_type(args[2], nullptr));
    if (const Result<Value> fallback = to_value(args[3]);
        fallback && evidence_ == Evidence::kPatterns) {
      note(*result, fallback->type());
    }
    return link(node_of(*result), node_of(args[3]));
  }
  if (is_one_of(name, {"entid", "ident", "missing?", "get-some"}) && args.size() > 1) {
    note(args[1], ValueType::kRef);
  }
  if (binds_one && is_one_of(name, {"entid", "t->tx"})) return note(*result, ValueType::kRef);
  if (evidence_ == Evidence::kPatterns) {
    for (const Form* variable : bound) nodes_[root_of(node_of(*variable))].mixed = true;
    return;
  }
  if (args.empty()) return;
  if (result != nullptr && is_one_of(name, {"tuple", "untuple"})) {
    const std::size_t tuple = node_of(name == "tuple" ? *result : args[0]);
    const Forms parts = name == "tuple" ? args : result->items();
    for (std::size_t place = 0; place < parts.size(); ++place) {
      tuple_parts_.push_back({tuple, place, node_of(parts[place])});
    }
  }
  if (is_one_of(name, {"=", "==", "!=", "not=", "<", "<=", ">", ">=", "compare", "min", "max",
                       "contains?", ".before", ".after"})) {
    for (const Form& arg : args.subspan(1)) link(node_of(args[0]), node_of(arg));
  } else if (is_one_of(name, {"ground", "identity"}) && bound.size() == 1) {
    link(node_of(args[0]), node_of(*bound[0]));
  } else if (is_one_of(name, {"year", "month", "day", "hour", "minute", "day-of-week", "inst-ms",
                              ".getTime", "start-of", "add-time"})) {
    note(args[0], ValueType::kInstant);
  }
  if (binds_one && is_one_of(name, {"instant", "start-of", "add-time"})) {
    note(*result, ValueType::kInstant);
  }
}

std::optional<QueryTypes::Type> QueryTypes::attribute_type(const Form& name,
                                                           const Schema* schema) const {
  if (scope_ == 0 && is_variable(name)) {
    const auto input = input_names_.find(name.text());
    if (input != input_names_.end()) return attribute_type(input->second, schema);
  }
  if (!name.is(Kind::kKeyword)) return std::nullopt;
  for (const Db& db : dbs_) {
    if (schema != nullptr && schema != &db.schema()) continue;
    if (const Attribute* found = db.schema().attribute(name.text()))
      return Type{&db.schema(), found};
  }
  return std::nullopt;
}

std::size_t QueryTypes::root_of(std::size_t node) const {
  while (nodes_[node].parent != node) node = nodes_[node].parent;
  return node;
}

// A constant is a node of its own. Only one whose type JSON lacks says anything.
std::size_t QueryTypes::node_of(const Form& term) {
  if (is_variable(term)) {
    const auto [entry, is_new] =
        names_.emplace(std::to_string(scope_) + term.text(), nodes_.size());
    if (is_new) nodes_.push_back({.parent = nodes_.size()});
    return entry->second;
  }
  Node constant{.parent = nodes_.size()};
  if (evidence_ == Evidence::kComparisons && (term.is_tagged("inst") || term.is_tagged("uuid"))) {
    const ValueType type = term.is_tagged("inst") ? ValueType::kInstant : ValueType::kUuid;
    constant.type = Type{&dbs_.front().schema(), nameless_attribute(type)};
  }
  nodes_.push_back(constant);
  return constant.parent;
}

void QueryTypes::settle(std::size_t node, const std::optional<Type>& type) {
  if (!type) return;
  Node& root = nodes_[root_of(node)];
  if (!root.type) root.type = type;
  root.mixed |= root.type->attribute->type != type->attribute->type;
}

void QueryTypes::note(const Form& term, ValueType type) {
  if (!is_variable(term)) return;
  settle(node_of(term), Type{&dbs_.front().schema(), nameless_attribute(type)});
}

void QueryTypes::link(std::size_t one, std::size_t other) {
  std::size_t kept = root_of(one);
  std::size_t joined = root_of(other);
  if (kept == joined) return;
  if (nodes_[kept].size < nodes_[joined].size) std::swap(kept, joined);
  nodes_[joined].parent = kept;
  nodes_[kept].size += nodes_[joined].size;
  nodes_[kept].mixed |= nodes_[joined].mixed;
  settle(kept, nodes_[joined].type);
}

}  // namespace varve::service
