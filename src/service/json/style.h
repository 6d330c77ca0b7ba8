#pragma once

#include <cstdint>

#include "edn/form.h"

namespace varve::service {

// How JSON writes the values that it has no exact type for.
enum class JsonStyle : std::uint8_t {
  kPlain,   // as edn::to_json does
  kSafe,    // the same, but a long that a double cannot hold is a string
  kTagged,  // each is an object such as {"#inst": "..."}, which Coercion reads back
};

// The form that edn::to_json writes in that style.
edn::Form in_style(edn::Form form, JsonStyle style);

}  // namespace varve::service
