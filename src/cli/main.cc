#include <csignal>

#include "cli/program.h"

int main(int argc, char** argv) {
  // A closed pipe or a file size limit then fails one write, and the folder is still closed
  // cleanly.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  return varve::cli::run_program({argv + 1, argv + argc});
}
