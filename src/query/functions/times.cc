// Calendar functions, in UTC.
#include <absl/time/civil_time.h>

#include <algorithm>
#include <array>

#include "edn/instant.h"
#include "model/tuple.h"
#include "query/functions/function.h"

namespace varve::query {
namespace {

enum class Unit : std::uint8_t { kYear, kMonth, kWeek, kDay, kHour, kMinute, kSecond };

constexpr std::array<std::string_view, 7> kUnitNames = {"year", "month",  "week",  "day",
                                                        "hour", "minute", "second"};
// Zero where it varies.
constexpr std::array<Millis, 7> kUnitMillis = {0,         0,      604'800'000, 86'400'000,
                                               3'600'000, 60'000, 1000};
constexpr absl::CivilSecond kUnixEpoch(1970);

Result<Unit> unit_argument(ValueView value) {
  if (value.type() == ValueType::kKeyword) {
    const auto* found = std::ranges::find(kUnitNames, value.text());
    if (found != kUnitNames.end()) return static_cast<Unit>(found - kUnitNames.begin());
  }
  return wrong_argument(value, "one of :year :month :week :day :hour :minute :second");
}

Result<Millis> instant_argument(ValueView value) {
  if (value.type() != ValueType::kInstant) return wrong_argument(value, "an instant");
  return value.word();
}

// How far `instant` lies past a multiple of `period`.
Millis past_multiple(Millis instant, Millis period) { return (instant % period + period) % period; }

absl::CivilSecond civil_time(Millis instant) {
  return kUnixEpoch + (instant / 1000 - (instant % 1000 < 0 ? 1 : 0));
}

// From Monday, which is 0.
int weekday_of(absl::CivilSecond time) { return static_cast<int>(absl::GetWeekday(time)); }

Result<Value> checked_instant(__int128 instant) {
  if (instant < INT64_MIN || instant > INT64_MAX) {
    return fail(Code::kInvalid, "the result is out of an instant's range");
  }
  return Value(ValueView::instant(static_cast<Millis>(instant)));
}

__int128 millis_at(absl::CivilSecond time) { return __int128{time - kUnixEpoch} * 1000; }

template <auto kField>
Result<Value> calendar_field(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(const Millis instant, instant_argument(args[0]));
  return long_value((civil_time(instant).*kField)());
}

// Of a tuple it is the second item, as in Clojure.
Result<Value> second_of(Args args, CallState& state) {
  if (args[0].type() != ValueType::kTuple) {
    return calendar_field<&absl::CivilSecond::second>(args, state);
  }
  std::vector<Value> items = tuple_items(args[0]);
  return items.size() < 2 ? Value() : std::move(items[1]);
}

Result<Value> day_of_week(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(const Millis instant, instant_argument(args[0]));
  return long_value(weekday_of(civil_time(instant)) + 1);
}

Result<Value> instant_millis(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(const Millis instant, instant_argument(args[0]));
  return long_value(instant);
}

Result<Value> make_instant(Args args, CallState& /*state*/) {
  const ValueType type = args[0].type();
  if (type == ValueType::kLong || type == ValueType::kInstant)
    return checked_instant(args[0].word());
  if (type == ValueType::kString) {
    if (const auto instant = edn::parse_instant(args[0].text())) return checked_instant(*instant);
  }
  return wrong_argument(args[0], "an RFC 3339 time or a count of milliseconds");
}

Result<Value> start_of_unit(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(const Millis instant, instant_argument(args[0]));
  VARVE_ASSIGN(const Unit unit, unit_argument(args[1]));
  const absl::CivilSecond time = civil_time(instant);
  if (unit == Unit::kYear) return checked_instant(millis_at(absl::CivilYear(time)));
  if (unit == Unit::kMonth) return checked_instant(millis_at(absl::CivilMonth(time)));
  if (unit == Unit::kWeek)
    return checked_instant(millis_at(absl::CivilDay(time) - weekday_of(time)));
  return checked_instant(__int128{instant} - past_multiple(instant, kUnitMillis[raw(unit)]));
}

// A day that the new month lacks becomes its last.
Result<Value> add_units(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(const Millis instant, instant_argument(args[0]));
  VARVE_ASSIGN(const std::int64_t count, long_argument(args[1]));
  VARVE_ASSIGN(const Unit unit, unit_argument(args[2]));
  if (unit > Unit::kMonth)
    return checked_instant(instant + __int128{count} * kUnitMillis[raw(unit)]);
  // Enough to leave an instant's range, yet not the calendar's.
  constexpr std::int64_t kFar = 10'000'000'000;
  const absl::CivilSecond time = civil_time(instant);
  const absl::CivilMonth month =
      absl::CivilMonth(time) + std::clamp(count, -kFar, kFar) * (unit == Unit::kYear ? 12 : 1);
  const absl::CivilDay day =
      std::min(absl::CivilDay(month) + (time.day() - 1), absl::CivilDay(month + 1) - 1);
  return checked_instant(millis_at(day) + past_multiple(instant, kUnitMillis[raw(Unit::kDay)]));
}

Result<Value> t_of_tx(Args args, CallState& /*state*/) {
  if (args[0].type() != ValueType::kLong ||
      !in_partition(args[0].as_ref(), Partition::kTransaction)) {
    return wrong_argument(args[0], "a transaction's id");
  }
  return long_value(static_cast<std::int64_t>(sequence_of(args[0].as_ref())));
}

Result<Value> tx_of_t(Args args, CallState& /*state*/) {
  VARVE_ASSIGN(const std::int64_t t, long_argument(args[0]));
  if (static_cast<T>(t) > kMaxSequence) return wrong_argument(args[0], "a t");
  return Value(id_value(tx_entity(t)));
}

constexpr auto kTimeFunctions = std::to_array<Function>({
    {"year", 1, 1, calendar_field<&absl::CivilSecond::year>},
    {"month", 1, 1, calendar_field<&absl::CivilSecond::month>},
    {"day", 1, 1, calendar_field<&absl::CivilSecond::day>},
    {"hour", 1, 1, calendar_field<&absl::CivilSecond::hour>},
    {"minute", 1, 1, calendar_field<&absl::CivilSecond::minute>},
    {"second", 1, 1, second_of},
    {"day-of-week", 1, 1, day_of_week},
    {"inst-ms", 1, 1, instant_millis},
    {"instant", 1, 1, make_instant},
    {"start-of", 2, 2, start_of_unit},
    {"add-time", 3, 3, add_units},
    {"tx->t", 1, 1, t_of_tx},
    {"t->tx", 1, 1, tx_of_t},
});

}  // namespace

std::span<const Function> time_functions() { return kTimeFunctions; }

}  // namespace varve::query
