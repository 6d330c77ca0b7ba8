#include "engine/log_tail.h"

#include <utility>

namespace varve::engine {

Result<blob::Blobs> store_tail(log::Log& log, blob::Shelf& shelf) {
  if (log.is_stored()) return blob::Blobs();
  VARVE_ASSIGN(log::Chunk tail, log.write_tail(shelf));
  log.adopt(std::move(tail));
  return log.chunks().back().blobs;
}

}  // namespace varve::engine
