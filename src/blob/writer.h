#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "blob/shelf.h"

namespace varve::blob {

// Packs blocks into as many new blobs as they need. Unless finish() succeeds, it removes them.
// Threads: one.
class Writer {
 public:
  // `kind` ends the blobs' names.
  Writer(Shelf& shelf, std::string kind) : shelf_(shelf), kind_(std::move(kind)) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { shelf_.discard(blobs_); }

  Result<BlockRef> add(std::string_view contents, Compression compression);
  Result<BlockRef> copy(const Blob& from, BlockRef block);
  // The list that the blocks' refs count in. All of it is durable.
  Result<Blobs> finish();

 private:
  Result<std::size_t> begin_block();
  [[nodiscard]] BlockRef block_at(std::size_t offset) const;
  Status put();

  Shelf& shelf_;
  std::string kind_;
  Blobs blobs_;
  std::string open_;  // the last blob's bytes, until they are put
};

// A list of blobs as it is stored: their names.
using Names = std::vector<std::string>;
Names names_of(const Blobs& blobs);
Blobs hold_all(Shelf& shelf, const Names& names);
void put_names(std::string& out, const Names& names);
Names read_names(ByteReader& in);

}  // namespace varve::blob
