#pragma once

#include <vector>

#include "transfer/import/input.h"

namespace varve::transfer {

// The rows of several files of one table, in turn. It has every column that any of them has, with
// a type that holds the values of all.
Input concatenate(std::vector<Input> parts);

}  // namespace varve::transfer
