#include <csignal>

#include "cli/program.h"

#ifdef VARVE_MIMALLOC
#include <mimalloc.h>
#endif

namespace {

// By default freed memory goes back to the system within 25 ms, and a bulk load then spends a third
// of its time faulting it in again.
void keep_freed_memory_awhile() {
#if defined(VARVE_MIMALLOC) && MI_MALLOC_VERSION < 210
  constexpr long kMillis = 1000;
  mi_option_set_default(mi_option_decommit_delay, kMillis);
  mi_option_set_default(mi_option_segment_decommit_delay, kMillis);
#endif
}

}  // namespace

int main(int argc, char** argv) {
  keep_freed_memory_awhile();
  // A closed pipe or a file size limit then fails one write, and the folder is still closed
  // cleanly.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  return varve::cli::run_program({argv + 1, argv + argc});
}
