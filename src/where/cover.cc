#include "where/cover.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>

#include "where/like.h"

namespace varve::where {
namespace {

// The column that a node shows in the same order; null if there is none.
const Node* ordered_column(const Node& node) {
  if (node.kind == Node::Kind::kCast && widens(node.args[0].type, node.type)) {
    return ordered_column(node.args[0]);
  }
  return node.kind == Node::Kind::kColumn && node.type != Type::kTime ? &node : nullptr;
}

Probe word_probe(const Node& column, std::int64_t low, std::int64_t high) {
  return {column.slot, Value(ValueView(column.stored, low)), Value(ValueView(column.stored, high))};
}

Probe text_probe(const Node& column, std::string_view text) {
  const Value value(ValueView(column.stored, text));
  return {column.slot, value, value};
}

Probe whole_probe(const Node& column) {
  if (!is_text(column.stored)) return word_probe(column, INT64_MIN, INT64_MAX);
  return {column.slot, Value(column.stored, ""), Value(ValueView::top())};
}

Probe integer_probe(const Node& column, const Scalar& value) {
  if (value.holds<std::int64_t>()) return word_probe(column, value.integer(), value.integer());
  if (value.holds<Decimal>()) {
    const std::int64_t whole = Decimal::of(value.decimal().to_bigint())
                                   .to_long()
                                   .value_or(value.decimal().sign() < 0 ? INT64_MIN : INT64_MAX);
    return word_probe(column, whole, whole);
  }
  // From here on, several integers become one double.
  constexpr std::int64_t kExact = std::int64_t{1} << 53;
  if (value.real() <= -0x1p53) return word_probe(column, INT64_MIN, -kExact);
  if (!(value.real() < 0x1p53)) return word_probe(column, kExact, INT64_MAX);
  const auto whole = static_cast<std::int64_t>(value.real());
  return word_probe(column, whole, whole);
}

// Equal decimals sort by their scale.
Probe decimal_probe(const Node& column, const Decimal& value) {
  std::string digits = value.to_string();
  int scale = digits.contains('.') ? static_cast<int>(digits.size() - digits.find('.')) - 1 : 0;
  std::erase_if(digits, [](char c) { return c == '-' || c == '.'; });
  for (; scale > 0 && digits.ends_with('0'); --scale) digits.pop_back();
  std::string low;
  std::string high;
  Decimal::append_stored(low, value.sign() < 0, digits, scale);
  digits.append(Decimal::kMaxDigits - scale, '0');
  Decimal::append_stored(high, value.sign() < 0, digits, Decimal::kMaxDigits);
  return {column.slot, Value(column.stored, std::move(low)), Value(column.stored, std::move(high))};
}

// No cell that is at least `value` sorts below `low`, and none that is at most `value` above
// `high`.
Probe probe_around(const Node& column, const Scalar& value) {
  switch (column.stored) {
    case ValueType::kBoolean:
    case ValueType::kLong:
    case ValueType::kRef:
      return integer_probe(column, value);
    case ValueType::kDouble: {
      const double d = value.real();
      return word_probe(column, double_to_word(d == 0 ? -0.0 : d),
                        double_to_word(d == 0 ? 0.0 : d));
    }
    case ValueType::kInstant: {
      const Micros moment = value.integer();
      const Micros last =
          column.type == Type::kDate ? midnight_of(moment) + kDayMicros - 1 : moment;
      return word_probe(column, floor_div(moment, 1000), floor_div(last, 1000));
    }
    case ValueType::kBigint:
      if (!value.holds<Decimal>()) return whole_probe(column);
      return text_probe(column, value.decimal().to_bigint().view().text());
    case ValueType::kBigdec:
      return value.holds<Decimal>() ? decimal_probe(column, value.decimal()) : whole_probe(column);
    case ValueType::kKeyword:
      return value.text().starts_with(':') ? text_probe(column, value.text().substr(1))
                                           : whole_probe(column);
    default:
      return text_probe(column, value.text());
  }
}

// A value of any column is better than a range, because a commit finds its views by value.
int breadth_of(const Node& column, bool range) {
  if (column.stored == ValueType::kBoolean) return 6;
  return (range ? 3 : 0) + raw(column.lookup);
}

Reach reach_of_values(const Node& operand, std::span<const Scalar> values, bool personal) {
  if (values.empty()) return Reach::nothing();
  const Node* column = ordered_column(operand);
  if (column == nullptr) return {};
  std::vector<Probe> probes;
  probes.reserve(values.size());
  for (const Scalar& value : values) probes.push_back(probe_around(*column, value));
  merge_probes(probes);
  return {std::move(probes), breadth_of(*column, false), personal};
}

Reach reach_of_comparison(const Node& node, const Bindings& bindings, bool wanted) {
  const bool mirrored = node.args[0].fixed();
  const Node& operand = node.args[mirrored ? 1 : 0];
  const Node& other = node.args[mirrored ? 0 : 1];
  if (!other.fixed()) return {};
  const Outcome value = evaluate(other, bindings);
  if (node.kind == Node::Kind::kDistinct && value && (wanted || value->is_null())) return {};
  if (!value || value->is_null()) return Reach::nothing();
  const unsigned orders = wanted ? node.orders : node.orders ^ (kBelow | kSame | kAbove);
  if (orders == kSame) return reach_of_values(operand, {&*value, 1}, other.personal);
  const Node* column = ordered_column(operand);
  if (column == nullptr || orders == (kBelow | kAbove)) return {};
  Probe probe = probe_around(*column, *value);
  if ((orders & (mirrored ? kAbove : kBelow)) != 0) {
    probe.low = whole_probe(*column).low;
  } else {
    probe.high = whole_probe(*column).high;
  }
  return {std::vector{std::move(probe)}, breadth_of(*column, true), other.personal};
}

Reach reach_of_pattern(const Node& node, const Bindings& bindings) {
  const Node& column = node.args[0];
  if (column.kind != Node::Kind::kColumn || column.stored != ValueType::kString ||
      !node.args[1].fixed()) {
    return {};
  }
  const Outcome pattern = evaluate(node.args[1], bindings);
  if (!pattern || pattern->is_null()) return Reach::nothing();
  const std::string prefix = like_prefix(pattern->text());
  if (prefix.empty()) return {};
  // No UTF-8 has this byte.
  Probe probe{column.slot, Value(column.stored, prefix), Value(column.stored, prefix + '\xff')};
  return {std::vector{std::move(probe)}, breadth_of(column, true), node.personal};
}

bool share_one_column(const std::vector<Probe>& a, const std::vector<Probe>& b) {
  const std::size_t column = a.front().column;
  return a.back().column == column && b.front().column == column && b.back().column == column;
}

std::vector<Probe> overlaps_of(const std::vector<Probe>& a, const std::vector<Probe>& b) {
  std::vector<Probe> common;
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end();) {
    const ValueView low = std::max(x->low.view(), y->low.view());
    const ValueView high = std::min(x->high.view(), y->high.view());
    if (low <= high) common.push_back({x->column, Value(low), Value(high)});
    ++(x->high.view() == high ? x : y);
  }
  return common;
}

// With `only_truth`, it does not matter whether the node is false or NULL.
void collect_changes(const Node& node, const Bindings& before, const Bindings& after,
                     bool only_truth, std::vector<Reach>& changes) {
  if (!node.personal) return;
  if (node.fixed()) {
    const Outcome was = evaluate(node, before);
    const Outcome is = evaluate(node, after);
    const bool same =
        was && is ? was->is_null() == is->is_null() && (is->is_null() || compare(*was, *is) == 0)
                  : !was && !is;
    if (!same) changes.emplace_back();
    // Equal values of some types can still be told apart, as 1.0 and 1.00 can by a cast to text.
    if (!same || node.type == Type::kBoolean) return;
  }
  const bool joins = node.kind == Node::Kind::kAnd || node.kind == Node::Kind::kOr;
  for (const Node& arg : node.args)
    collect_changes(arg, before, after, only_truth && joins, changes);
  if (node.kind != Node::Kind::kIn && node.kind != Node::Kind::kExists) return;
  const ValueSet& was = before.set_of(node);
  const ValueSet& is = after.set_of(node);
  if (node.kind == Node::Kind::kIn && !only_truth &&
      (was.has_null != is.has_null || was.empty() != is.empty())) {
    changes.emplace_back();
    return;
  }
  std::vector<Scalar> moved;
  std::ranges::set_symmetric_difference(was.values, is.values, std::back_inserter(moved),
                                        sorts_before);
  changes.push_back(reach_of_values(node.args[0], moved, true));
}

}  // namespace

void merge_probes(std::vector<Probe>& probes) {
  std::ranges::sort(probes, [](const Probe& a, const Probe& b) {
    return a.column != b.column ? a.column < b.column : a.low.view() < b.low.view();
  });
  std::vector<Probe> merged;
  for (Probe& probe : probes) {
    if (probe.high.view() < probe.low.view()) continue;
    if (merged.empty() || merged.back().column != probe.column ||
        merged.back().high.view() < probe.low.view()) {
      merged.push_back(std::move(probe));
    } else if (merged.back().high.view() < probe.high.view()) {
      merged.back().high = std::move(probe.high);
    }
  }
  probes = std::move(merged);
}

Reach reach_of_both(Reach a, Reach b) {
  if (!b.cover || a.is_nothing()) return a;
  if (!a.cover || b.is_nothing()) return b;
  if (share_one_column(*a.cover, *b.cover)) {
    return {overlaps_of(*a.cover, *b.cover), std::min(a.breadth, b.breadth),
            a.personal || b.personal};
  }
  const auto cost = [](const Reach& reach) {
    return std::tuple(reach.breadth, !reach.personal, reach.cover->size());
  };
  return cost(b) < cost(a) ? std::move(b) : std::move(a);
}

Reach reach_of_either(std::vector<Reach> all) {
  Reach sum = Reach::nothing();
  for (Reach& reach : all) {
    if (!reach.cover) return {};
    if (reach.is_nothing()) continue;
    std::ranges::move(*reach.cover, std::back_inserter(*sum.cover));
    sum.breadth = std::max(sum.breadth, reach.breadth);
    sum.personal = sum.personal || reach.personal;
  }
  merge_probes(*sum.cover);
  return sum;
}

Reach reach_of(const Node& node, const Bindings& bindings, bool wanted) {
  using enum Node::Kind;
  if (node.fixed()) return is_truth(evaluate(node, bindings), wanted) ? Reach() : Reach::nothing();
  switch (node.kind) {
    case kColumn: {
      const Scalar value = Scalar::boolean(wanted);
      return reach_of_values(node, {&value, 1}, false);
    }
    case kCompare:
    case kDistinct:
      return reach_of_comparison(node, bindings, wanted);
    case kCall:
      return wanted && node.call->name == "~~" ? reach_of_pattern(node, bindings) : Reach();
    case kNot:
      return reach_of(node.args[0], bindings, !wanted);
    case kIsTrue:
      return wanted ? reach_of(node.args[0], bindings) : Reach();
    case kIn:
    case kExists:
      if (wanted) return reach_of_values(node.args[0], bindings.set_of(node).values, node.personal);
      return node.kind == kIn && bindings.set_of(node).has_null ? Reach::nothing() : Reach();
    case kAnd:
    case kOr: {
      std::vector<Reach> all;
      for (const Node& arg : node.args) all.push_back(reach_of(arg, bindings, wanted));
      if ((node.kind == kOr) == wanted) return reach_of_either(std::move(all));
      Reach common;
      for (Reach& reach : all) common = reach_of_both(std::move(common), std::move(reach));
      return common;
    }
    default:
      return {};
  }
}

bool is_always(const Node& node, const Bindings& bindings, bool wanted) {
  if (node.fixed()) return is_truth(evaluate(node, bindings), wanted);
  if (node.kind == Node::Kind::kNot) return is_always(node.args[0], bindings, !wanted);
  if (node.kind != Node::Kind::kAnd && node.kind != Node::Kind::kOr) return false;
  const auto always = [&](const Node& arg) { return is_always(arg, bindings, wanted); };
  return (node.kind == Node::Kind::kOr) == wanted ? std::ranges::any_of(node.args, always)
                                                  : std::ranges::all_of(node.args, always);
}

Reach reach_of_change(const Node& node, const Bindings& before, const Bindings& after) {
  std::vector<Reach> changes;
  collect_changes(node, before, after, true, changes);
  return reach_of_either(std::move(changes));
}

}  // namespace varve::where
