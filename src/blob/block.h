#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/error.h"

// A blob is nothing but blocks, one after another, each compressed and checksummed by itself.
namespace varve::blob {

// The numbers are stored.
enum class Compression : std::uint8_t { kNone = 0, kLz4 = 1, kZstd = 2 };

// Where a block lies. `blob` counts within the list of blobs that its owner keeps.
struct BlockRef {
  std::uint32_t blob = 0;
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

void put_block_ref(std::string& out, BlockRef ref);
BlockRef read_block_ref(ByteReader& in);

// Adds a block to the bytes of the blob called `name`.
void append_block(std::string& blob, std::string_view name, std::string_view contents,
                  Compression compression);

// Adds a sound block from elsewhere, without compressing it again.
void append_copy(std::string& blob, std::string_view name, std::string_view block);

// Checks the frame and checksum of a block, as open_block does.
Status check_block(std::string_view block, std::string_view name, std::uint64_t offset);

// The contents of the block that was read from `offset` of the blob called `name`. The checksum
// covers both, so a block from elsewhere is damage too. Errors have no place.
Result<std::string> open_block(std::string_view block, std::string_view name, std::uint64_t offset);

// Checks every block of a whole blob.
Status verify_blocks(std::string_view blob, std::string_view name);

// Verifies the blob called `from`, and gives its blocks the checksums that they need under the name
// `to`. No block moves.
Status reseal(std::string& blob, std::string_view from, std::string_view to);

}  // namespace varve::blob
