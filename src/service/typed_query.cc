#include "service/typed_query.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "edn/composite.h"
#include "edn/text.h"
#include "query/syntax/forms.h"
#include "service/json/coercion.h"
#include "service/json/scalars.h"
#include "service/query_types.h"
#include "service/sources.h"

namespace varve::service {
namespace {

using edn::Form;
using edn::Kind;

// The inputs of :in that arguments go to.
std::vector<const Form*> argument_bindings(const QueryOutline& outline, std::size_t databases) {
  std::vector<const Form*> bindings;
  for (const Form& input : outline.in) {
    if (query::is_source(input) && databases > 0) {
      --databases;
    } else {
      bindings.push_back(&input);
    }
  }
  return bindings;
}

// The query would pass over a spare view, and give the first to whichever source comes first.
Status check_views_taken(const QueryOutline& outline, std::size_t databases) {
  if (databases == 1 || outline.find.empty()) return {};
  const auto first = std::ranges::find_if(outline.in, query::is_source);
  const bool is_late = std::ranges::any_of(
      outline.in, [&](const Form& input) { return input.is_symbol("$") && &input != &*first; });
  const auto taken = std::ranges::count_if(outline.in, query::is_source);
  if (!is_late && std::cmp_greater_equal(taken, databases)) return {};
  return fail(Code::kInvalid,
              fmt::format(":in must have $ first, and then {} more for the sources", databases - 1),
              "query", "write it like :in $ $other");
}

// The names that stand for patterns in the pulls of :find.
void collect_pattern_names(query::Forms find, std::set<std::string_view>& names) {
  for (const Form& element : find) {
    const query::Forms items = element.items();
    if (!query::is_application(element)) {
      collect_pattern_names(items, names);
    } else if (items.front().is_symbol("pull") && items.back().is(Kind::kSymbol)) {
      names.insert(items.back().text());
    }
  }
}

class ArgumentCoercion {
 public:
  ArgumentCoercion(const QueryOutline& outline, const Form& rules, std::span<const Db> dbs,
                   std::size_t max_nesting)
      : matched_(outline, rules, dbs, QueryTypes::Evidence::kPatterns),
        compared_(outline, rules, dbs, QueryTypes::Evidence::kComparisons),
        general_(dbs.front().schema(), max_nesting),
        max_nesting_(max_nesting) {}

  [[nodiscard]] const Coercion& general() const { return general_; }

  // An argument of another shape than its binding is passed on, for the query to refuse.
  // `binding` must outlive this object.
  [[nodiscard]] Result<Form> bound(const Form& binding, const Form& json) {
    if (query::is_variable(binding)) return typed(binding, json);
    const query::Forms parts = binding.items();
    if (parts.empty() || !json.is_sequence()) return general_.untyped(json);
    const bool repeats = parts.back().is_symbol("...") || parts.front().is_sequence();
    std::vector<Form> items;
    items.reserve(json.items().size());
    for (const Form& item : json.items()) {
      const std::size_t place = repeats ? 0 : items.size();
      VARVE_ASSIGN(Form form,
                   place < parts.size() ? bound(parts[place], item) : general_.untyped(item));
      items.push_back(std::move(form));
    }
    return Form::vector(std::move(items));
  }

 private:
  struct Implied {
    std::optional<QueryTypes::Type> type;
    bool by_pattern = false;
  };

  // Looked up once, since a collection binds its variable any number of times.
  const Implied& implied_for(const Form& variable) {
    const auto [entry, is_new] = implied_.try_emplace(&variable);
    if (is_new) {
      const std::optional<QueryTypes::Type> matched = matched_.of(variable);
      entry->second = {matched ? matched : compared_.of(variable), matched.has_value()};
    }
    return entry->second;
  }

  [[nodiscard]] Result<Form> each_typed(const Form& variable, const Form& json) {
    std::vector<Form> items;
    for (const Form& item : json.items()) {
      VARVE_ASSIGN(items.emplace_back(), typed(variable, item));
    }
    return Form::vector(std::move(items));
  }

  [[nodiscard]] Result<Form> typed(const Form& variable, const Form& json) {
    const auto& [type, by_pattern] = implied_for(variable);
    if (!type) return general_.untyped(json);
    const ValueType wanted = type->attribute->type;
    Result<Form> form = Coercion(*type->schema, max_nesting_).value(*type->attribute, json);
    if (form) return form;
    // A long may be compared with 2.5.
    const bool counts = wanted == ValueType::kLong || wanted == ValueType::kBigint;
    if (counts && json.is(Kind::kSymbol)) return general_.untyped(json);
    // As `contains?` takes them. In a pattern, an array would just match nothing.
    if (json.is_sequence() && wanted != ValueType::kTuple && !by_pattern) {
      Result<Form> each = each_typed(variable, json);
      if (each || wanted != ValueType::kRef) return each;
    }
    return form;
  }

  QueryTypes matched_;
  QueryTypes compared_;
  Coercion general_;
  std::size_t max_nesting_;
  std::map<const Form*, Implied> implied_;
};

}  // namespace

Source source_of(const Form& form, std::string origin) {
  return {.bytes = edn::encode(form), .composite = true, .origin = std::move(origin)};
}

Result<TypedQuery> TypedQuery::read(Source query, std::span<const Form> args, Notation notation,
                                    std::span<const Db> dbs, const Limits& limits) {
  TypedQuery typed;
  typed.dbs_ = dbs;
  SourceReader reader(limits);
  VARVE_ASSIGN(typed.form_, reader.read(query));
  typed.query_.query = std::move(query);
  QueryOutline outline(typed.form_);
  VARVE_TRY(check_views_taken(outline, dbs.size()));
  std::vector<const Form*> bindings = argument_bindings(outline, dbs.size());
  const Form spare;
  bindings.resize(args.size(), &spare);
  std::set<std::string_view> pattern_names;
  collect_pattern_names(outline.find, pattern_names);
  const auto is_pattern = [&](const Form& binding) {
    return binding.is(Kind::kSymbol) && pattern_names.contains(binding.text());
  };

  // Rules tell the other arguments' types, so texts go first.
  const bool is_json = notation == Notation::kJson;
  std::vector<Source>& sources = typed.query_.args;
  std::vector<std::size_t> values;
  for (std::size_t i = 0; i < args.size(); ++i) {
    const bool is_tagged_text =
        is_json && states_its_type(args[i]) && args[i].items()[0].is_keyword("#edn");
    const Form& arg = is_tagged_text ? args[i].items()[1] : args[i];
    const bool is_code = query::is_name(*bindings[i]) || is_pattern(*bindings[i]);
    std::string origin = "argument " + std::to_string(i + 1);
    if (arg.is(Kind::kString) && (is_code || is_tagged_text)) {
      sources.push_back({.bytes = arg.text(), .origin = std::move(origin)});
    } else if (is_json) {
      sources.push_back({.origin = std::move(origin)});
      values.push_back(i);
      if (arg.is(Kind::kString) && arg.text().starts_with(':')) {
        outline.input_names.emplace(bindings[i]->text(), keyword_named(arg.text()));
      }
      continue;
    } else {
      sources.push_back(source_of(arg, std::move(origin)));
    }
    if (bindings[i]->is_symbol("%")) {
      VARVE_ASSIGN(typed.rules_, reader.read(sources.back()));
    }
  }
  if (values.empty()) return typed;

  ArgumentCoercion coercion(outline, typed.rules_, dbs, limits.max_nesting);
  for (const std::size_t i : values) {
    Result<Form> form;
    if (bindings[i]->is_symbol("%")) {
      form = fail(Code::kInvalid, "rules are not JSON", {}, "give them as a string of EDN");
    } else if (is_pattern(*bindings[i])) {
      form = coercion.general().pull_pattern(args[i]);
    } else {
      form = coercion.bound(*bindings[i], args[i]);
    }
    if (!form) form.error().place = sources[i].origin;
    VARVE_TRY(form);
    sources[i] = source_of(*form, sources[i].origin);
  }
  return typed;
}

std::vector<std::optional<ValueType>> TypedQuery::column_types(const query::Header& header) const {
  const QueryTypes types(QueryOutline(form_), rules_, dbs_, QueryTypes::Evidence::kPatterns);
  std::vector<std::optional<ValueType>> found;
  for (const std::string& column : header.columns) {
    found.push_back(types.of_column(edn::read(column).value_or(Form())));
  }
  return found;
}

}  // namespace varve::service
