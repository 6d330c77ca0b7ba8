#pragma once

#include <functional>

namespace varve::where {

// Runs a call of libpg_query, and waits for it. They all run on one thread, because the library
// uses up one of the process's 1,024 thread-local keys for each thread that ever calls it.
// `call` must not throw. Threads: any.
void on_parser_thread(const std::function<void()>& call);

}  // namespace varve::where
