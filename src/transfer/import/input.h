#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "transfer/files/file.h"
#include "transfer/source.h"

namespace varve::transfer {

// The types that columns must be read as, by name. Names that a source lacks are ignored.
struct WantedTypes {
  std::map<std::string, ColumnType> forced;    // by --type; these win
  std::map<std::string, ColumnType> existing;  // by the table imported into, or one referred to
};

// A table that is yet to be opened.
struct Input {
  std::string table;  // in lower snake case
  // Is called again if a column turns out to need the type of a key that it refers to.
  std::function<Result<std::unique_ptr<Source>>(const WantedTypes&)> open;
};

}  // namespace varve::transfer
