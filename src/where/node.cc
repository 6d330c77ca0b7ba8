#include "where/node.h"

#include <algorithm>

#include "model/tuple.h"
#include "where/meter.h"

namespace varve::where {
namespace {

// Costs, in the units of Meter.
constexpr std::size_t kNodeCost = 8;
constexpr std::size_t kByteCost = 4;

// Of copying or comparing bytes.
std::size_t cost_of_passing(std::string_view text) { return text.size() / 32; }

std::size_t cost_of_comparing(const Scalar& operand) {
  if (operand.holds<Decimal>()) return Meter::kRow;
  return operand.has_text() ? cost_of_passing(operand.text()) : 0;
}

// Of a call or a cast.
std::size_t cost_of_working_on(const Scalar& operand) {
  if (operand.has_text()) return kByteCost * operand.text().size();
  if (!operand.holds<Decimal>()) return kNodeCost;
  const std::size_t digits = operand.decimal().to_string().size();
  return Meter::kRow + digits * digits / 32;
}

// Gathers the operands of AND, for which false is decisive, or of OR.
class Junction {
 public:
  explicit Junction(bool decisive) : decisive_(decisive), result_(Scalar::boolean(!decisive)) {}

  // True once the rest cannot matter.
  bool add(const Outcome& operand) {
    const bool decided = is_truth(operand, decisive_);
    if (decided || !operand || (result_ && operand->is_null())) result_ = operand;
    return decided;
  }
  [[nodiscard]] const Outcome& result() const { return result_; }

 private:
  bool decisive_;
  Outcome result_;
};

struct Evaluator {
  using enum Node::Kind;

  const Bindings& bindings;
  std::span<const ValueView> row;
  ValueView element;

  [[nodiscard]] Outcome value(const Node& node) const {
    if (!Meter::spend(kNodeCost)) return std::nullopt;
    switch (node.kind) {
      case kConstant:
        return node.constant.borrowed();
      case kClaim:
        return bindings.claims[node.slot].borrowed();
      case kColumn:
        return cell(row[node.slot], node.type);
      case kElement:
        return cell(element, node.type);
      case kAnd:
      case kOr:
        return junction(node);
      case kCoalesce:
        return first_present(node);
      case kInCell:
        return in_cell(node);
      default:
        break;
    }
    const Outcome first = value(node.args[0]);
    if (!first) return std::nullopt;
    if (node.args.size() == 1) return unary(node, *first);
    const Outcome second = value(node.args[1]);
    return second ? binary(node, *first, *second) : std::nullopt;
  }

  static Outcome cell(ValueView stored, Type type) {
    if (!is_text(stored.type())) return scalar_of(stored, type);
    const bool is_borrowed = type == Type::kText || type == Type::kBytes;
    const std::size_t cost =
        is_borrowed ? cost_of_passing(stored.text()) : kByteCost * stored.text().size();
    return Meter::spend(cost) ? scalar_of(stored, type) : std::nullopt;
  }

  [[nodiscard]] Outcome junction(const Node& node) const {
    Junction all(node.kind == kOr);
    for (const Node& arg : node.args) {
      if (all.add(value(arg))) break;
    }
    return all.result();
  }

  [[nodiscard]] Outcome first_present(const Node& node) const {
    for (const Node& arg : node.args) {
      if (Outcome outcome = value(arg); !outcome || !outcome->is_null()) return outcome;
    }
    return Scalar();
  }

  [[nodiscard]] Outcome in_cell(const Node& node) const {
    if (row[node.slot].is_nil()) return Scalar();
    const Node& equality = node.args[0];
    const Outcome sought = value(equality.args[0]);
    if (!sought || !Meter::spend(kByteCost * row[node.slot].text().size())) return std::nullopt;
    Junction any(true);
    for (const Value& item : tuple_items(row[node.slot])) {
      const Outcome tried = Evaluator{bindings, row, item}.value(equality.args[1]);
      if (any.add(tried ? binary(equality, *sought, *tried) : std::nullopt)) break;
    }
    return any.result();
  }

  [[nodiscard]] Outcome unary(const Node& node, const Scalar& arg) const {
    if (node.kind == kIsNull) return Scalar::boolean(arg.is_null());
    if (node.kind == kIsTrue) return Scalar::boolean(!arg.is_null() && arg.integer() != 0);
    if (node.kind == kIn || node.kind == kExists) {
      if (!Meter::spend(cost_of_comparing(arg))) return std::nullopt;
      const ValueSet& set = bindings.set_of(node);
      if (!arg.is_null() && set.contains(arg)) return Scalar::boolean(true);
      const bool unknown = node.kind == kIn && !set.empty() && (arg.is_null() || set.has_null);
      return unknown ? Scalar() : Scalar::boolean(false);
    }
    if (arg.is_null()) return Scalar();
    if (node.kind == kNot) return Scalar::boolean(arg.integer() == 0);
    if (!Meter::spend(cost_of_working_on(arg))) return std::nullopt;
    if (node.kind == kCast) return cast(arg, node.args[0].type, node.type);
    return node.call->apply(arg, arg);
  }

  static Outcome binary(const Node& node, const Scalar& a, const Scalar& b) {
    if (a.is_null() || b.is_null()) {
      return node.kind == kDistinct ? Scalar::boolean(a.is_null() != b.is_null()) : Scalar();
    }
    const auto cost = node.kind == kCall ? cost_of_working_on : cost_of_comparing;
    if (!Meter::spend(cost(a) + cost(b))) return std::nullopt;
    if (node.kind == kCall) return node.call->apply(a, b);
    const std::weak_ordering order = compare(a, b);
    const unsigned unequal = order < 0 ? kBelow : kAbove;
    return Scalar::boolean((node.orders & (order == 0 ? kSame : unequal)) != 0);
  }
};

}  // namespace

void ValueSet::add(const Scalar& value) {
  if (value.is_null()) {
    has_null = true;
  } else {
    values.push_back(value.owned());
  }
}

void ValueSet::finish() {
  std::ranges::sort(values, sorts_before);
  const auto repeats = std::ranges::unique(
      values, [](const Scalar& a, const Scalar& b) { return compare(a, b) == 0; });
  values.erase(repeats.begin(), repeats.end());
}

bool ValueSet::contains(const Scalar& value) const {
  return std::ranges::binary_search(values, value, sorts_before);
}

Outcome evaluate(const Node& node, const Bindings& bindings, std::span<const ValueView> row) {
  return Evaluator{bindings, row}.value(node);
}

}  // namespace varve::where
