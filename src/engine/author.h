#pragma once

#include <string_view>

#include "model/datom.h"

namespace varve::engine {

// Gives a prepared transaction its :varve/token, unless `author` is empty.
void stamp_author(std::string_view author, Transaction& transaction);

}  // namespace varve::engine
