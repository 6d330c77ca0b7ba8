// Comparisons, logic, tuples, and the functions that read a database.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/convert.h"
#include "model/tuple.h"
#include "query/data/vector.h"
#include "query/functions/function.h"
#include "query/functions/numbers.h"

namespace varve::query {
namespace {

Result<std::partial_ordering> order_of(ValueView a, ValueView b) {
  if (const auto order = compare_values(a, b)) return *order;
  return fail(Code::kInvalid,
              fmt::format("the {} {} cannot be compared with the {} {}", type_name(a.type()),
                          excerpt(a), type_name(b.type()), excerpt(b)));
}

template <Comparison kHolds>
Result<Value> in_order(Args args, CallState& /*state*/) {
  for (std::size_t i = 1; i < args.size(); ++i) {
    VARVE_ASSIGN(const std::partial_ordering order, order_of(args[i - 1], args[i]));
    const bool holds = order < 0   ? kHolds.less
                       : order > 0 ? kHolds.greater
                                   : order == 0 && kHolds.equal;
    if (!holds) return truth(false);
  }
  return truth(true);
}

template <Comparison kHolds>
constexpr Function ordering(std::string_view name) {
  return {name, 1, Function::kAny, in_order<kHolds>, false, kHolds};
}

bool values_differ(ValueView a, ValueView b) {
  return compare_values(a, b) != std::partial_ordering::equivalent;
}

template <bool kEqual>
Result<Value> all_equal(Args args, CallState& /*state*/) {
  return truth((std::ranges::adjacent_find(args, values_differ) == args.end()) == kEqual);
}

template <bool kEqual>
constexpr Function equality(std::string_view name) {
  return {name, 1, Function::kAny, all_equal<kEqual>, false, Comparison{!kEqual, kEqual, !kEqual}};
}

template <bool kGreatest>
Result<Value> extreme(Args args, CallState& /*state*/) {
  for (const ValueView arg : args) VARVE_TRY(order_of(args[0], arg));
  return Value(kGreatest ? std::ranges::max(args, sorts_before)
                         : std::ranges::min(args, sorts_before));
}

Result<Value> three_way(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(const std::partial_ordering order, order_of(args[0], args[1]));
  return long_value(static_cast<int>(order > 0) - static_cast<int>(order < 0));
}

template <auto kTest>
Result<Value> test_value(Args args, CallState& /*state*/) {
  return truth(kTest(args[0]));
}

bool is_true(ValueView v) { return v == ValueView::boolean(true); }
bool is_false(ValueView v) { return v == ValueView::boolean(false); }
bool is_falsy(ValueView v) { return !is_truthy(v); }
bool is_some(ValueView v) { return !v.is_nil(); }
bool is_any_number(ValueView v) { return is_number(v.type()); }
template <ValueType... kTypes>
bool is_of(ValueView v) {
  return ((v.type() == kTypes) || ...);
}

Result<Value> first_argument(Args args, CallState& /*state*/) { return Value(args[0]); }

Result<Value> choose(Args args, CallState& /*state*/) {
  return Value(args[is_truthy(args[0]) ? 1 : 2]);
}

// `or` stops at the first truthy argument, and `and` at the first that is not.
template <bool kStopAt>
Result<Value> first_that_is(Args args, CallState& /*state*/) {
  const auto found = std::ranges::find(args, kStopAt, is_truthy);
  return Value(found == args.end() ? args.back() : *found);
}

std::size_t nesting_of(ValueView value) {
  if (value.type() != ValueType::kTuple) return 0;
  std::size_t deepest = 0;
  for (TupleReader reader(value); const auto item = reader.next();) {
    deepest = std::max(deepest, nesting_of(*item));
  }
  return deepest + 1;
}

Result<Value> make_tuple(Args args, CallState& state) {
  const Limits& limits = state.budget.limits();
  std::size_t bytes = 0;
  for (const ValueView arg : args) {
    bytes += weight_of(arg);
    if (nesting_of(arg) >= limits.max_nesting) return too_deep("tuples", limits, {});
  }
  VARVE_TRY(check_value_size(bytes, state));
  return make_tuple_value(args);
}

Result<std::vector<Value>> items_argument(ValueView value) {
  if (value.type() != ValueType::kTuple) return wrong_argument(value, "a tuple or collection");
  return tuple_items(value);
}

Result<Value> untuple(Args args, CallState& /*state*/) {
  if (args[0].type() != ValueType::kTuple) return wrong_argument(args[0], "a tuple");
  return Value(args[0]);
}

Result<Value> nth_item(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(std::vector<Value> items, items_argument(args[0]));
  VARVE_ASSIGN(const std::int64_t place, long_argument(args[1]));
  if (place < 0 || place >= std::ssize(items))
    return wrong_argument(args[1], "a place in the tuple");
  return std::move(items[place]);
}

template <bool kLast>
Result<Value> end_item(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(std::vector<Value> items, items_argument(args[0]));
  if (items.empty()) return Value();
  return std::move(kLast ? items.back() : items.front());
}

Result<Value> is_empty(Args args, CallState& state) {
  VARVE_ASSIGN(const Value count, find_function("count")->apply(args, state));
  return truth(count.view().word() == 0);
}

Result<Value> has_item(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(const std::vector<Value> items, items_argument(args[0]));
  return truth(std::ranges::any_of(items, [&](ValueView item) { return item == args[1]; }));
}

Result<Value> long_range(Args args, CallState& state) {
  VARVE_ASSIGN(const std::int64_t end, long_argument(args.back()));
  VARVE_ASSIGN(std::int64_t n, args.size() == 1 ? 0 : long_argument(args[0]));
  std::vector<ValueView> items;
  for (; n < end; ++n) {
    items.push_back(ValueView::integer(n));
    VARVE_TRY(check_value_size(items.size() * sizeof n, state));
  }
  return make_tuple_value(items);
}

// The first value that the entity has for the attribute, or nil.
Result<Value> value_of(ValueView entity, const Attribute& attribute, CallState& state) {
  VARVE_ASSIGN(const std::optional<EntityId> e, named_entity(*state.db, entity));
  if (!e) return Value();
  if (!state.cursors) state.cursors.emplace(*state.db);
  VARVE_TRY(state.budget.touch(1));
  VARVE_ASSIGN(const index::Slice slice,
               state.cursors->open(index::Range::values(*e, attribute.id)).next());
  return slice.empty() ? Value() : query_value(slice.rows->v[slice.begin]);
}

Result<const Attribute*> single_valued(ValueView name, const CallState& state) {
  if (state.db->is_history()) {
    return fail(Code::kInvalid, "an attribute has no single value in a history view", {},
                "use a pattern");
  }
  VARVE_ASSIGN(const Attribute* attribute, named_attribute(state.db->schema(), name));
  if (attribute->many) return wrong_argument(name, "a cardinality-one attribute");
  return attribute;
}

Result<Value> get_else(Args args, CallState& state) {
  if (args[2].is_nil()) return fail(Code::kInvalid, "the default cannot be nil");
  VARVE_ASSIGN(const Attribute* attribute, single_valued(args[1], state));
  VARVE_ASSIGN(Value value, value_of(args[0], *attribute, state));
  return value.view().is_nil() ? Value(args[2]) : std::move(value);
}

Result<Value> get_some(Args args, CallState& state) {
  for (const ValueView name : args.subspan(1)) {
    VARVE_ASSIGN(const Attribute* attribute, single_valued(name, state));
    VARVE_ASSIGN(const Value value, value_of(args[0], *attribute, state));
    if (value.view().is_nil()) continue;
    return make_tuple_value(std::array{id_value(entity_of(attribute->id)), value.view()});
  }
  return Value();
}

Result<Value> is_missing(Args args, CallState& state) {
  VARVE_ASSIGN(const Attribute* attribute, named_attribute(state.db->schema(), args[1]));
  VARVE_ASSIGN(const Value value, value_of(args[0], *attribute, state));
  return truth(value.view().is_nil());
}

Result<Value> entity_id_of(Args args, CallState& state) {
  VARVE_ASSIGN(const std::optional<EntityId> e, named_entity(*state.db, args[0]));
  return e ? Value(id_value(*e)) : Value();
}

Result<Value> ident_of(Args args, CallState& state) {
  VARVE_ASSIGN(const std::optional<EntityId> e, named_entity(*state.db, args[0]));
  const std::string_view ident = e ? state.db->schema().ident(*e) : std::string_view();
  return ident.empty() ? Value() : Value(ValueView::keyword(ident));
}

constexpr auto kCoreFunctions = std::to_array<Function>({
    ordering<Comparison{.less = true}>("<"),
    ordering<Comparison{.less = true, .equal = true}>("<="),
    ordering<Comparison{.greater = true}>(">"),
    ordering<Comparison{.equal = true, .greater = true}>(">="),
    equality<true>("="),
    equality<true>("=="),
    equality<false>("!="),
    equality<false>("not="),
    {"min", 1, Function::kAny, extreme<false>},
    {"max", 1, Function::kAny, extreme<true>},
    {"compare", 2, 2, three_way},
    {"true?", 1, 1, test_value<is_true>},
    {"false?", 1, 1, test_value<is_false>},
    {"not", 1, 1, test_value<is_falsy>},
    {"some?", 1, 1, test_value<is_some>},
    {"nil?", 1, 1, test_value<is_of<ValueType::kNil>>},
    {"number?", 1, 1, test_value<is_any_number>},
    {"integer?", 1, 1, test_value<is_of<ValueType::kLong, ValueType::kBigint>>},
    {"double?", 1, 1, test_value<is_of<ValueType::kDouble>>},
    {"boolean?", 1, 1, test_value<is_of<ValueType::kBoolean>>},
    {"string?", 1, 1, test_value<is_of<ValueType::kString>>},
    {"keyword?", 1, 1, test_value<is_of<ValueType::kKeyword>>},
    {"inst?", 1, 1, test_value<is_of<ValueType::kInstant>>},
    {"uuid?", 1, 1, test_value<is_of<ValueType::kUuid>>},
    {"if", 3, 3, choose},
    {"and", 1, Function::kAny, first_that_is<false>},
    {"or", 1, Function::kAny, first_that_is<true>},
    {"identity", 1, 1, first_argument},
    {"ground", 1, 1, first_argument},
    {"tuple", 1, Function::kAny, make_tuple},
    {"vector", 0, Function::kAny, make_tuple},
    {"untuple", 1, 1, untuple},
    {"nth", 2, 2, nth_item},
    {"first", 1, 1, end_item<false>},
    {"last", 1, 1, end_item<true>},
    {"empty?", 1, 1, is_empty},
    {"contains?", 2, 2, has_item},
    {"range", 1, 2, long_range},
    {"get-else", 3, 3, get_else, true},
    {"get-some", 2, Function::kAny, get_some, true},
    {"missing?", 2, 2, is_missing, true},
    {"entid", 1, 1, entity_id_of, true},
    {"ident", 1, 1, ident_of, true},
});

}  // namespace

std::span<const Function> core_functions() { return kCoreFunctions; }

}  // namespace varve::query
