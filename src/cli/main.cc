#include <csignal>

#include "cli/program.h"

#ifdef VARVE_MIMALLOC
#include <mimalloc.h>
#if MI_MALLOC_VERSION < 210
#define VARVE_MEMORY_KEEPER
#include "cli/memory_keeper.h"
#endif
#endif

int main(int argc, char** argv) {
#ifdef VARVE_MEMORY_KEEPER
  const varve::cli::MemoryKeeper keeper;
#endif
  // A closed pipe or a file size limit then fails one write, and the folder is still closed
  // cleanly.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  return varve::cli::run_program({argv + 1, argv + argc});
}
