#include "blob/block.h"

#include <fmt/format.h>
#include <lz4.h>
#include <zstd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <memory>

#include "base/limits.h"

namespace varve::blob {
namespace {

constexpr std::uint8_t kBlockVersion = 1;
constexpr std::size_t kHeaderBytes = 10;
constexpr std::size_t kChecksumBytes = 8;
constexpr std::size_t kMaxContents = kGiB;
constexpr int kZstdLevel = 1;

std::uint64_t checksum(std::string_view bytes, std::string_view name, std::uint64_t offset) {
  const std::uint64_t seed = XXH3_64bits_withSeed(name.data(), name.size(), offset);
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::size_t zstd_compress(std::string_view contents, char* out, std::size_t room) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  const std::size_t size =
      ZSTD_compressCCtx(context.get(), out, room, contents.data(), contents.size(), kZstdLevel);
  return ZSTD_isError(size) != 0 ? 0 : size;
}

// Empty unless compressing saves enough to be worth undoing.
std::string compress(std::string_view contents, Compression compression) {
  const std::size_t room = contents.size() - contents.size() / 16;
  std::string out;
  out.resize_and_overwrite(room, [room](char*, std::size_t) { return room; });
  std::size_t size = 0;
  if (compression == Compression::kZstd) {
    size = zstd_compress(contents, out.data(), out.size());
  } else if (compression == Compression::kLz4) {
    size = static_cast<std::size_t>(LZ4_compress_default(contents.data(), out.data(),
                                                         static_cast<int>(contents.size()),
                                                         static_cast<int>(out.size())));
  }
  out.resize(size);
  return out;
}

bool decompress(std::string_view stored, Compression compression, std::string& out) {
  switch (compression) {
    case Compression::kNone:
      return stored.size() == out.size() && stored.copy(out.data(), out.size()) == out.size();
    case Compression::kLz4:
      return LZ4_decompress_safe(stored.data(), out.data(), static_cast<int>(stored.size()),
                                 static_cast<int>(out.size())) == static_cast<int>(out.size());
    case Compression::kZstd:
      return ZSTD_decompress(out.data(), out.size(), stored.data(), stored.size()) == out.size();
  }
  return false;
}

std::unexpected<Error> bad_block(std::uint64_t offset, std::string_view what) {
  return fail(Code::kDamaged, fmt::format("the block at byte {} {}", offset, what), {},
              "run `varve check --repair`, or restore from a backup");
}

}  // namespace

void put_block_ref(std::string& out, BlockRef ref) {
  for (const std::uint32_t field : {ref.blob, ref.offset, ref.size}) put_varint(out, field);
}

BlockRef read_block_ref(ByteReader& in) {
  const auto field = [&in] { return static_cast<std::uint32_t>(in.varint()); };
  return {field(), field(), field()};
}

void append_block(std::string& blob, std::string_view name, std::string_view contents,
                  Compression compression) {
  VARVE_CHECK(contents.size() <= kMaxContents);
  const std::string compressed = compress(contents, compression);
  const std::string_view stored = compressed.empty() ? contents : compressed;
  const std::size_t offset = blob.size();
  put_big_endian(blob, static_cast<std::uint32_t>(kHeaderBytes + stored.size() + kChecksumBytes));
  put_byte(blob, kBlockVersion);
  put_byte(blob, std::to_underlying(compressed.empty() ? Compression::kNone : compression));
  put_big_endian(blob, static_cast<std::uint32_t>(contents.size()));
  blob.append(stored);
  put_big_endian(blob, checksum(std::string_view(blob).substr(offset), name, offset));
}

void append_copy(std::string& blob, std::string_view name, std::string_view block) {
  const std::size_t offset = blob.size();
  block.remove_suffix(kChecksumBytes);
  blob.append(block);
  put_big_endian(blob, checksum(block, name, offset));
}

Status check_block(std::string_view block, std::string_view name, std::uint64_t offset) {
  if (ByteReader(block).big_endian<std::uint32_t>() != block.size() ||
      block.size() < kHeaderBytes + kChecksumBytes) {
    return bad_block(offset, "is cut short or has a wrong length");
  }
  const std::size_t covered = block.size() - kChecksumBytes;
  const auto stored = ByteReader(block.substr(covered)).big_endian<std::uint64_t>();
  if (stored == checksum(block.substr(0, covered), name, offset)) return {};
  return bad_block(offset, "fails its checksum");
}

Result<std::string> open_block(std::string_view block, std::string_view name,
                               std::uint64_t offset) {
  VARVE_TRY(check_block(block, name, offset));
  ByteReader in(block.substr(sizeof(std::uint32_t)));
  const std::uint8_t version = in.byte();
  const auto compression = static_cast<Compression>(in.byte());
  const auto size = in.big_endian<std::uint32_t>();
  const std::string_view stored = in.bytes(block.size() - kHeaderBytes - kChecksumBytes);
  if (version != kBlockVersion) {
    return fail(Code::kUnsupported, fmt::format("block format {} is unknown", version), {},
                "open it with the newer Varve that wrote it");
  }
  if (size > kMaxContents) return bad_block(offset, "is too large");
  std::string contents;
  contents.resize_and_overwrite(size, [size](char*, std::size_t) { return size; });
  if (!decompress(stored, compression, contents)) return bad_block(offset, "does not decompress");
  return contents;
}

Status verify_blocks(std::string_view blob, std::string_view name) {
  std::size_t offset = 0;
  do {
    const auto size = ByteReader(blob.substr(offset)).big_endian<std::uint32_t>();
    VARVE_TRY(open_block(blob.substr(offset, size), name, offset));
    offset += size;
  } while (offset < blob.size());
  return {};
}

Status reseal(std::string& blob, std::string_view from, std::string_view to) {
  VARVE_TRY(verify_blocks(blob, from));
  std::string resealed;
  resealed.reserve(blob.size());
  while (resealed.size() < blob.size()) {
    const std::string_view rest = std::string_view(blob).substr(resealed.size());
    append_copy(resealed, to, rest.substr(0, ByteReader(rest).big_endian<std::uint32_t>()));
  }
  blob = std::move(resealed);
  return {};
}

}  // namespace varve::blob
