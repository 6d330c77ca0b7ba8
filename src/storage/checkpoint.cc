#include "storage/checkpoint.h"

#include "blob/writer.h"

namespace varve::storage {

Result<CheckpointRef> write_checkpoint(const Checkpoint& checkpoint, blob::Shelf& shelf) {
  std::string out;
  put_varint(out, checkpoint.roots.size());
  for (const auto& [id, root] : checkpoint.roots) {
    put_varint(out, raw(id));
    put_root(out, root);
  }
  put_varint(out, checkpoint.unreachable.size());
  for (const auto& [name, since] : checkpoint.unreachable) {
    put_sized(out, name);
    put_signed(out, since);
  }
  blob::Writer writer(shelf, "checkpoint");
  VARVE_ASSIGN(const blob::BlockRef block, writer.add(out, blob::Compression::kZstd));
  VARVE_ASSIGN(const blob::Blobs blobs, writer.finish());
  return CheckpointRef{blobs.front(), block};
}

Result<Checkpoint> read_checkpoint(const CheckpointRef& ref, blob::Shelf& shelf) {
  VARVE_ASSIGN(const std::string bytes, ref.blob->read(ref.block));
  ByteReader in(bytes);
  Checkpoint checkpoint;
  for (std::size_t left = in.count(); left > 0; --left) {
    const DatabaseId id{in.varint()};
    checkpoint.roots[id] = read_root(in, shelf);
  }
  for (std::size_t left = in.count(); left > 0; --left) {
    const std::string name(in.sized());
    checkpoint.unreachable[name] = in.signed_varint();
  }
  if (!in.finished()) return ref.blob->malformed(ref.block);
  return checkpoint;
}

}  // namespace varve::storage
