#include "storage/reseal.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "blob/block.h"

namespace varve::storage {

Status reseal(std::string& blob, std::string_view from, std::string_view to) {
  VARVE_TRY(blob::verify_blocks(blob, from));
  // As blob::append_block lays it out: a block begins with its size and ends with its checksum.
  for (std::size_t offset = 0; offset < blob.size();) {
    const auto size = ByteReader(std::string_view(blob).substr(offset)).big_endian<std::uint32_t>();
    const std::size_t covered = size - sizeof(std::uint64_t);
    const std::uint64_t seed = XXH3_64bits_withSeed(to.data(), to.size(), offset);
    std::string checksum;
    put_big_endian<std::uint64_t>(checksum, XXH3_64bits_withSeed(&blob[offset], covered, seed));
    checksum.copy(&blob[offset + covered], checksum.size());
    offset += size;
  }
  return {};
}

}  // namespace varve::storage
