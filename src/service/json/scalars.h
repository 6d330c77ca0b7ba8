#pragma once

#include "base/error.h"
#include "edn/form.h"
#include "model/value.h"

namespace varve::service {

// A JSON string, number or boolean as the form of a value of `type`, which is no ref or tuple.
// A number may come as a string, since JavaScript has no other way to keep its digits.
Result<edn::Form> coerce_scalar(ValueType type, const edn::Form& json);

// Whether it lies in the years 0 to 9999, which are all that RFC 3339 can write.
constexpr bool has_four_digit_year(std::int64_t instant) {
  return instant >= -62'167'219'200'000 && instant < 253'402'300'800'000;
}

// ":ns/name" or "ns/name" as a keyword.
edn::Form keyword_named(std::string_view text);

}  // namespace varve::service
