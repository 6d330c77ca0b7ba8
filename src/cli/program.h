#pragma once

#include <string>
#include <vector>

// The folders beside this file:
//   commands/  each command's parameters and what it calls; see command.h
//   options/   parameters that several commands share, or that take some reading
//   input/     users' text files: EDN, TOML and schemas
//   output/    the standard streams, and results in each format
//   client/    what the commands that call a server or open a folder share, and the console
//   server/    how a server is put together and stopped
//   parts/     what `varve serve` runs beside the engine; see server/server_part.h
//   tour/      `varve demo`
namespace varve::cli {

// Runs one command line, given without the program's name. Prints any error, and returns the exit
// status: 0 done, 1 refused or failed, 2 wrong usage.
int run_program(std::vector<std::string> words);

}  // namespace varve::cli
