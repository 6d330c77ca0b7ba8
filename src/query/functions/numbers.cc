#include "query/functions/numbers.h"

#include <array>
#include <cmath>

#include "query/functions/function.h"

namespace varve::query {
namespace {

enum class Operation : std::uint8_t { kAdd, kSubtract, kMultiply, kDivide, kQuot, kRem, kMod };
using enum Operation;

Value double_value(double d) { return Value(ValueView::real(d)); }

std::unexpected<Error> long_overflow() {
  return fail(Code::kInvalid, "the result does not fit a long", {}, "use bigint or double");
}
std::unexpected<Error> zero_divisor() { return fail(Code::kInvalid, "division by zero"); }

Result<Value> on_longs(Operation operation, std::int64_t a, std::int64_t b) {
  if (operation >= kDivide && b == 0) return zero_divisor();
  const __int128 wide = a;
  __int128 result = 0;
  switch (operation) {
    case kAdd:
      result = wide + b;
      break;
    case kSubtract:
      result = wide - b;
      break;
    case kMultiply:
      result = wide * b;
      break;
    case kDivide:
      if (wide % b != 0) return double_value(static_cast<double>(a) / static_cast<double>(b));
      [[fallthrough]];
    case kQuot:
      result = wide / b;
      break;
    case kRem:
      result = wide % b;
      break;
    case kMod:
      result = (wide % b + b) % b;
      break;
  }
  if (result < INT64_MIN || result > INT64_MAX) return long_overflow();
  return long_value(static_cast<std::int64_t>(result));
}

Result<Value> on_doubles(Operation operation, double a, double b) {
  if (operation == kAdd) return double_value(a + b);
  if (operation == kSubtract) return double_value(a - b);
  if (operation == kMultiply) return double_value(a * b);
  if (operation == kDivide) return double_value(a / b);
  if (b == 0) return zero_divisor();
  if (operation == kQuot) return double_value(std::trunc(a / b));
  const double rest = std::fmod(a, b);
  return double_value(operation == kMod && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest);
}

Result<Decimal> on_decimals(Operation operation, const Decimal& a, const Decimal& b) {
  if (operation == kAdd) return a.plus(b);
  if (operation == kSubtract) return a.minus(b);
  if (operation == kMultiply) return a.times(b);
  if (operation == kDivide) return a.divided_by(b);
  if (operation == kQuot) return a.quotient(b);
  VARVE_ASSIGN(Decimal rest, a.remainder(b));
  if (operation == kMod && rest.sign() * b.sign() < 0) return rest.plus(b);
  return rest;
}

Result<Value> on_big_numbers(Operation operation, ValueView a, ValueView b) {
  VARVE_ASSIGN(const Decimal result, on_decimals(operation, as_decimal(a), as_decimal(b)));
  if (a.type() == ValueType::kBigdec || b.type() == ValueType::kBigdec) return result.to_bigdec();
  Value whole = result.to_bigint();
  return Decimal::of(whole) == result ? std::move(whole) : result.to_bigdec();
}

// An instant moves by milliseconds, and two lie some milliseconds apart.
Result<Value> on_instants(Operation operation, ValueView a, ValueView b) {
  const bool moved = a.type() == ValueType::kLong
                         ? operation == kAdd
                         : b.type() == ValueType::kLong && operation <= kSubtract;
  if (!moved && (a.type() != b.type() || operation != kSubtract)) {
    return wrong_argument(a.type() == ValueType::kInstant ? a : b, "a number");
  }
  VARVE_ASSIGN(const Value result, on_longs(operation, a.word(), b.word()));
  return moved ? Value(ValueView::instant(result.view().word())) : result;
}

Status check_number(ValueView value) {
  if (is_number(value.type())) return {};
  return wrong_argument(value, "a number");
}

Result<Value> calculate(Operation operation, ValueView a, ValueView b) {
  const auto either = [&](ValueType type) { return a.type() == type || b.type() == type; };
  if (a.type() == ValueType::kLong && b.type() == ValueType::kLong) {
    return on_longs(operation, a.word(), b.word());
  }
  if (either(ValueType::kInstant)) return on_instants(operation, a, b);
  VARVE_TRY(check_number(a));
  VARVE_TRY(check_number(b));
  if (either(ValueType::kDouble)) return on_doubles(operation, as_double(a), as_double(b));
  return on_big_numbers(operation, a, b);
}

Result<Value> negate(ValueView number) {
  return calculate(kMultiply, number, ValueView::integer(-1));
}

template <Operation kOperation>
Result<Value> fold(Args args, CallState& /*state*/) {
  if (args.empty()) return long_value(kOperation == kAdd ? 0 : 1);
  if (args.size() == 1) {
    if (kOperation == kSubtract) return negate(args[0]);
    return calculate(kOperation == kDivide ? kDivide : kMultiply, ValueView::integer(1), args[0]);
  }
  Result<Value> result = calculate(kOperation, args[0], args[1]);
  for (std::size_t i = 2; result && i < args.size(); ++i) {
    result = calculate(kOperation, *result, args[i]);
  }
  return result;
}

template <int kStep>
Result<Value> step_by(Args args, CallState& /*state*/) {
  return calculate(kAdd, args[0], ValueView::integer(kStep));
}

Result<Value> absolute(Args args, CallState& /*state*/) {
  VARVE_TRY(check_number(args[0]));
  if (args[0].type() == ValueType::kDouble) return double_value(std::abs(args[0].as_double()));
  return as_decimal(args[0]).sign() < 0 ? negate(args[0]) : Value(args[0]);
}

template <int kSign>
Result<Value> has_sign(Args args, CallState& /*state*/) {
  VARVE_TRY(check_number(args[0]));
  return truth(compare_values(args[0], ValueView::integer(0)) == (kSign <=> 0));
}

template <bool kEven>
Result<Value> has_parity(Args args, CallState& /*state*/) {
  if (args[0].type() != ValueType::kLong && args[0].type() != ValueType::kBigint) {
    return wrong_argument(args[0], "a whole number");
  }
  VARVE_ASSIGN(const Value rest, calculate(kRem, args[0], ValueView::integer(2)));
  return truth((as_double(rest) == 0) == kEven);
}

Result<Value> truncated(double d) {
  if (std::isnan(d) || d < -0x1p63 || d >= 0x1p63) return long_overflow();
  return long_value(static_cast<std::int64_t>(d));
}

Result<Value> cast_long(Args args, CallState& /*state*/) {
  VARVE_TRY(check_number(args[0]));
  if (args[0].type() == ValueType::kDouble) return truncated(args[0].as_double());
  const auto whole = Decimal::of(as_decimal(args[0]).to_bigint()).to_long();
  if (!whole) return long_overflow();
  return long_value(*whole);
}

template <bool kWhole>
Result<Value> cast_big(Args args, CallState& state) {
  if (args[0].type() != ValueType::kString) VARVE_TRY(check_number(args[0]));
  VARVE_ASSIGN(const Value text, find_function("str")->apply(args, state));
  VARVE_ASSIGN(const Decimal number, Decimal::parse(text.view().text()));
  return kWhole ? number.to_bigint() : number.to_bigdec();
}

template <auto kCompute>
Result<Value> real_function(Args args, CallState& /*state*/) {
  for (const ValueView arg : args) VARVE_TRY(check_number(arg));
  return double_value(kCompute(as_double(args.front()), as_double(args.back())));
}

// Exact, where a double would lose digits.
Result<Value> round_decimal(const Decimal& number) {
  const Decimal whole = Decimal::of(number.to_bigint());
  VARVE_ASSIGN(const Decimal fraction, number.minus(whole));
  VARVE_ASSIGN(const Decimal half, Decimal::parse("0.5"));
  const int step = static_cast<int>(fraction >= half) - static_cast<int>(fraction < half.negated());
  VARVE_ASSIGN(const Decimal rounded, whole.plus(Decimal(step)));
  const auto result = rounded.to_long();
  if (!result) return long_overflow();
  return long_value(*result);
}

Result<Value> round_half_up(Args args, CallState& /*state*/) {
  if (args[0].type() == ValueType::kLong) return Value(args[0]);
  VARVE_TRY(check_number(args[0]));
  if (is_big_number(args[0].type())) return round_decimal(Decimal::of(args[0]));
  const double d = as_double(args[0]);
  const double below = std::floor(d);
  return truncated(d - below >= 0.5 ? below + 1 : below);
}

double real_itself(double x, double /*unused*/) { return x; }
double real_floor(double x, double /*unused*/) { return std::floor(x); }
double real_ceil(double x, double /*unused*/) { return std::ceil(x); }
double real_sqrt(double x, double /*unused*/) { return std::sqrt(x); }
double real_pow(double x, double y) { return std::pow(x, y); }

constexpr auto kNumberFunctions = std::to_array<Function>({
    {"+", 0, Function::kAny, fold<kAdd>},
    {"-", 1, Function::kAny, fold<kSubtract>},
    {"*", 0, Function::kAny, fold<kMultiply>},
    {"/", 1, Function::kAny, fold<kDivide>},
    {"quot", 2, 2, fold<kQuot>},
    {"rem", 2, 2, fold<kRem>},
    {"mod", 2, 2, fold<kMod>},
    {"inc", 1, 1, step_by<1>},
    {"dec", 1, 1, step_by<-1>},
    {"abs", 1, 1, absolute},
    {"zero?", 1, 1, has_sign<0>},
    {"pos?", 1, 1, has_sign<1>},
    {"neg?", 1, 1, has_sign<-1>},
    {"even?", 1, 1, has_parity<true>},
    {"odd?", 1, 1, has_parity<false>},
    {"long", 1, 1, cast_long},
    {"double", 1, 1, real_function<real_itself>},
    {"bigint", 1, 1, cast_big<true>},
    {"bigdec", 1, 1, cast_big<false>},
    {"floor", 1, 1, real_function<real_floor>},
    {"ceil", 1, 1, real_function<real_ceil>},
    {"round", 1, 1, round_half_up},
    {"sqrt", 1, 1, real_function<real_sqrt>},
    {"pow", 2, 2, real_function<real_pow>},
});

}  // namespace

std::span<const Function> number_functions() { return kNumberFunctions; }

}  // namespace varve::query
