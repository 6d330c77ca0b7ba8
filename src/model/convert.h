#pragma once

#include <string>

#include "base/error.h"
#include "edn/form.h"
#include "model/value.h"

// Between forms and values. Errors carry the form's place.
namespace varve {

// A ref becomes a plain long, and a tuple a vector.
edn::Form to_form(ValueView value);

// The value that a form denotes by itself: nil for nil, a ref for #eid and #tx, a tuple for a
// vector or list. Symbols, maps, sets and unknown tags are refused.
Result<Value> to_value(const edn::Form& form);

// The form as a value of `type`. A long also serves as a ref, an instant, a double, a bigint or a
// bigdec. Idents and lookup refs need a database: see db/resolve.h.
Result<Value> to_value(const edn::Form& form, ValueType type);

// The value as EDN, cut to fit in an error message.
std::string excerpt(ValueView value);

}  // namespace varve
