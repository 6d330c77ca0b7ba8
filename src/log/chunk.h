#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "blob/writer.h"
#include "log/page.h"

namespace varve::log {

// A stored stretch of a log: pages, and a directory of them.
struct Chunk {
  T first = 0;
  T end = 0;  // the t after its last. A fork's chunk may hold more, which it never shows
  blob::Blobs blobs;
  blob::BlockRef directory;

  // The page that has `t`.
  [[nodiscard]] Result<std::shared_ptr<const Page>> page(T t, blob::Caching caching) const;
};

void put_chunk(std::string& out, const Chunk& chunk);
Chunk read_chunk(ByteReader& in, blob::Shelf& shelf);

// Unless finish() succeeds, it leaves nothing in the store.
class ChunkWriter {
 public:
  explicit ChunkWriter(blob::Shelf& shelf) : writer_(shelf, "log") {}

  // Transactions come in order, and there is at least one.
  Status add(const Transaction& transaction);
  Result<Chunk> finish();

 private:
  Status close_page();

  blob::Writer writer_;
  Page page_;
  Chunk chunk_;
  std::string directory_;
};

}  // namespace varve::log
