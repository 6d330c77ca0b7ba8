#pragma once

#include <string_view>

// Keeping a CSV cell from running as a formula, in a way that can be undone.
namespace varve::table {

// Whether a text needs an apostrophe in front: it looks like a formula, or like one that has
// apostrophes in front already. To undo that, drop an apostrophe from any text that this holds for.
bool needs_apostrophe(std::string_view text);

}  // namespace varve::table
