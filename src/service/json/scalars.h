#pragma once

#include "base/error.h"
#include "edn/form.h"
#include "model/value.h"

namespace varve::service {

// A JSON string, number or boolean as the form of a value of `type`, which is no ref or tuple.
// A number may come as a string, since JavaScript has no other way to keep its digits.
Result<edn::Form> coerce_scalar(ValueType type, const edn::Form& json);

// ":ns/name" or "ns/name" as a keyword.
edn::Form keyword_named(std::string_view text);

}  // namespace varve::service
