#pragma once

#include <optional>
#include <vector>

#include "query/data/vector.h"
#include "query/syntax/program.h"

// Calls that run over whole columns of words. Each gives nothing where it does not apply, or where
// a row needs more care, as one that overflows does. The function itself then decides.
namespace varve::query {

// The rows that a comparison holds for.
std::optional<std::vector<Row>> compare_by_words(const Call& call, const Batch& in);

// The results of `+`, `-` or `*`.
std::optional<Vector> calculate_by_words(const Call& call, const Batch& in);

}  // namespace varve::query
