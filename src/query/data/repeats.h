#pragma once

#include <optional>
#include <vector>

#include "query/data/table.h"

namespace varve::query {

// A few of a batch's rows that can stand for all of them.
struct Repeats {
  std::vector<Row> firsts;  // ascending; some may still equal each other
  std::vector<Row> places;  // by row: where in `firsts` an equal row is
};

// Finds rows whose texts lie at the same addresses, as a leaf's repeated texts do, without reading
// them. Nothing if there is no text, or too little repeats.
std::optional<Repeats> find_repeats(const Columns& rows);

}  // namespace varve::query
