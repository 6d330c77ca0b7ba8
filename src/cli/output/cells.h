#pragma once

#include <string>

#include "edn/form.h"

namespace varve::cli {

// A value as people write it: a string without quotes, an instant as RFC 3339, nil as nothing.
// Collections are EDN.
std::string cell_text(const edn::Form& form);

bool is_number(const edn::Form& form);

// Quoted where needed. Text that a spreadsheet would run as a formula gets an apostrophe in front.
// Nil is an empty field, and the empty string is "".
std::string csv_field(const edn::Form& form);

}  // namespace varve::cli
