#pragma once

#include <string>
#include <vector>

namespace varve::cli {

// Runs one command line, given without the program's name. Prints any error, and returns the exit
// status: 0 done, 1 refused or failed, 2 wrong usage.
int run_program(std::vector<std::string> words);

}  // namespace varve::cli
