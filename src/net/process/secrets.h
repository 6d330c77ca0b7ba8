#pragma once

#include <string>

#include "base/error.h"

namespace varve::net {

// The UTF-8 text that `env:NAME` or `file:PATH` stands for in this process, less a file's last line
// end. No error quotes it.
Result<std::string> read_secret(const std::string& reference);

}  // namespace varve::net
