#include <cmath>

#include "query/syntax/parser.h"

namespace varve::query {
namespace {

bool counts_in_words(ValueType type) {
  return type == ValueType::kLong || type == ValueType::kInstant;
}

// The index tells -0.0 from 0.0 and predicates do not, so a double's range is always closed.
std::optional<RangeEnd> double_end(ValueView limit, bool is_low) {
  if (limit.type() != ValueType::kDouble && limit.type() != ValueType::kLong) return std::nullopt;
  const double d =
      limit.type() == ValueType::kLong ? static_cast<double>(limit.word()) : limit.as_double();
  if (std::isnan(d)) return std::nullopt;
  const double zero = is_low ? -0.0 : 0.0;
  return RangeEnd{Value(ValueView::real(d == 0 ? zero : d))};
}

// Nothing unless the index orders such values as predicates do.
std::optional<RangeEnd> range_end(ValueType type, ValueView limit, bool open, bool is_low) {
  if (type == ValueType::kDouble) return double_end(limit, is_low);
  if (counts_in_words(type) && counts_in_words(limit.type())) {
    return RangeEnd{Value(ValueView(type, limit.word())), open};
  }
  if (type != limit.type() || type > ValueType::kBytes) return std::nullopt;
  return RangeEnd{Value(limit), open};
}

bool tighten(Pattern& pattern, ValueView limit, bool open, bool is_low) {
  std::optional<RangeEnd> end = range_end(pattern.attribute->type, limit, open, is_low);
  if (!end) return false;
  std::optional<RangeEnd>& held = is_low ? pattern.low : pattern.high;
  const auto order = held ? end->value.view() <=> held->value.view() : std::strong_ordering::equal;
  if (order == 0 ? !held || end->open : (order > 0) == is_low) held = std::move(end);
  return true;
}

// `holds` is about comparing the pattern's value with `limit`.
bool narrow(Pattern& pattern, Comparison holds, ValueView limit) {
  const bool low = !holds.less && tighten(pattern, limit, !holds.equal, true);
  const bool high = !holds.greater && tighten(pattern, limit, !holds.equal, false);
  return low || high;
}

bool narrow_to_prefix(Pattern& pattern, ValueView prefix) {
  if (prefix.type() != ValueType::kString) return false;
  const std::string above = std::string(prefix.text()) + '\xff';  // a byte that UTF-8 never has
  return tighten(pattern, prefix, false, true) &&
         tighten(pattern, ValueView::string(above), true, false);
}

// Every pattern on the variable gets a copy, so a long text is left to its predicate.
bool can_end_range(const Term& term) {
  constexpr std::size_t kLongestEnd = 8 * kKiB;
  return term.is_constant() && weight_of(term.value) <= kLongestEnd;
}

bool narrow_by(Pattern& pattern, Var value, const Call& call) {
  bool narrowed = false;
  for (std::size_t i = 1; i < call.args.size(); ++i) {
    const Term& left = call.args[i - 1];
    const Term& right = call.args[i];
    const bool on_left = left.is_variable() && left.var == value && can_end_range(right);
    const bool on_right = right.is_variable() && right.var == value && can_end_range(left);
    if (const auto holds = call.function->comparison) {
      if (on_left) narrowed |= narrow(pattern, *holds, right.value);
      if (on_right)
        narrowed |= narrow(pattern, {holds->greater, holds->equal, holds->less}, left.value);
    } else if (on_left && call.function->name == "starts-with?") {
      narrowed |= narrow_to_prefix(pattern, right.value);
    }
  }
  return narrowed;
}

}  // namespace

Status derive_ranges(Body& body, Budget& budget) {
  for (Clause& predicate : body.clauses) {
    Call* call = predicate.as<Call>();
    if (call == nullptr || !predicate.terms.empty()) continue;
    for (Clause& clause : body.clauses) {
      auto* pattern = clause.as<Pattern>();
      if (pattern == nullptr || pattern->attribute == nullptr || !clause.terms[kV].is_variable())
        continue;
      call->in_range |= narrow_by(*pattern, clause.terms[kV].var, *call);
      VARVE_TRY(budget.tick(call->args.size()));
    }
  }
  return {};
}

}  // namespace varve::query
