#include "blob/writer.h"

#include "base/limits.h"

namespace varve::blob {
namespace {

// Few enough files for a large store, and little memory for each writer.
constexpr std::size_t kBlobBytes = 16 * kMiB;

}  // namespace

Result<BlockRef> Writer::add(std::string_view contents, Compression compression) {
  VARVE_ASSIGN(const std::size_t offset, begin_block());
  append_block(open_, blobs_.back()->name(), contents, compression);
  return block_at(offset);
}

Result<BlockRef> Writer::copy(const Blob& from, BlockRef block) {
  VARVE_ASSIGN(const std::string stored, from.read_stored(block));
  VARVE_ASSIGN(const std::size_t offset, begin_block());
  append_copy(open_, blobs_.back()->name(), stored);
  return block_at(offset);
}

Result<std::size_t> Writer::begin_block() {
  if (open_.size() >= kBlobBytes) VARVE_TRY(put());
  if (open_.empty()) blobs_.push_back(shelf_.hold_new(kind_));
  // Having come so far it is likely to be filled, and doubling would copy it and overshoot.
  if (open_.size() >= kBlobBytes / 32) open_.reserve(kBlobBytes + kBlobBytes / 16);
  return open_.size();
}

BlockRef Writer::block_at(std::size_t offset) const {
  return {static_cast<std::uint32_t>(blobs_.size() - 1), static_cast<std::uint32_t>(offset),
          static_cast<std::uint32_t>(open_.size() - offset)};
}

Result<Blobs> Writer::finish() {
  if (!open_.empty()) VARVE_TRY(put());
  return std::exchange(blobs_, {});
}

Status Writer::put() {
  VARVE_TRY(shelf_.store().put(blobs_.back()->name(), open_));
  open_.clear();
  return {};
}

Names names_of(const Blobs& blobs) {
  Names names;
  names.reserve(blobs.size());
  for (const BlobPtr& blob : blobs) names.push_back(blob->name());
  return names;
}

Blobs hold_all(Shelf& shelf, const Names& names) {
  Blobs blobs;
  blobs.reserve(names.size());
  for (const std::string& name : names) blobs.push_back(shelf.hold(name));
  return blobs;
}

void put_names(std::string& out, const Names& names) {
  put_varint(out, names.size());
  for (const std::string& name : names) put_sized(out, name);
}

Names read_names(ByteReader& in) {
  Names names(in.count());
  for (std::string& name : names) name = in.sized();
  return names;
}

}  // namespace varve::blob
