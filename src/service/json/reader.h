#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "edn/form.h"

// JSON as forms, before anything is known of its types. An array is a vector, and an object a map
// whose keys are keywords, spelled as they came. A number that is not a long is a symbol that holds
// its digits, so that none is lost before it is known whether a double or a bigdec is meant.
namespace varve::service {

// Reads exactly one value. A key that occurs twice in an object is refused.
Result<edn::Form> read_json(std::string_view text, std::size_t max_nesting);

// What read_json gave, as JSON again, on one line.
std::string json_text(const edn::Form& json);
// The same, cut to fit in an error message.
std::string json_excerpt(const edn::Form& json);

}  // namespace varve::service
