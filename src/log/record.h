#pragma once

#include <string>

#include "base/bytes.h"
#include "model/datom.h"

// One transaction by itself, row by row, as the journal has it.
namespace varve::log {

void put_transaction(std::string& out, const Transaction& transaction);
Transaction read_transaction(ByteReader& in);

}  // namespace varve::log
