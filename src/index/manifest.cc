#include "index/manifest.h"

#include "blob/writer.h"

namespace varve::index {
namespace {

void put_trees(std::string& out, const Trees& trees) {
  for (const Tree* tree : {&trees.live, &trees.ended, &trees.tombstones}) {
    put_byte(out, tree->empty() ? 0 : 1);
    if (tree->empty()) continue;
    put_stored_child(out, tree->root);
    put_varint(out, tree->least);
    put_varint(out, tree->greatest - tree->least);
  }
}

Trees read_trees(ByteReader& in) {
  Trees trees;
  for (Tree* tree : {&trees.live, &trees.ended, &trees.tombstones}) {
    if (in.byte() == 0) continue;
    tree->root = read_stored_child(in);
    tree->least = in.varint();
    tree->greatest = tree->least + in.varint();
  }
  return trees;
}

Run::Contents read_manifest(ByteReader& in) {
  Run::Contents contents = {in.varint(), in.varint(), read_trees(in), read_trees(in)};
  contents.attributes.resize(in.count());
  for (Run::Entry& entry : contents.attributes) {
    entry.a = static_cast<AttrId>(in.varint());
    AttributeTrees& trees = entry.trees.edit();
    trees.aevt = read_trees(in);
    trees.has_avet = in.byte() != 0;
    if (trees.has_avet) trees.avet = read_trees(in);
  }
  return contents;
}

}  // namespace

std::string encode_manifest(const Run::Contents& contents) {
  std::string out;
  put_varint(out, contents.first);
  put_varint(out, contents.last);
  put_trees(out, contents.eavt);
  put_trees(out, contents.vaet);
  put_varint(out, contents.attributes.size());
  for (const Run::Entry& entry : contents.attributes) {
    put_varint(out, raw(entry.a));
    put_trees(out, entry.trees->aevt);
    put_byte(out, entry.trees->has_avet ? 1 : 0);
    if (entry.trees->has_avet) put_trees(out, entry.trees->avet);
  }
  return out;
}

RunRef ref_of(const Run& run) {
  VARVE_CHECK(run.is_stored());
  return {run.first(), run.last(), blob::names_of(run.blobs()), run.manifest()};
}

void put_run_ref(std::string& out, const RunRef& ref) {
  put_varint(out, ref.first);
  put_varint(out, ref.last);
  blob::put_names(out, ref.blobs);
  blob::put_block_ref(out, ref.manifest);
}

RunRef read_run_ref(ByteReader& in) {
  RunRef ref = {in.varint(), in.varint(), blob::read_names(in), blob::read_block_ref(in)};
  if (ref.first > ref.last || ref.manifest.blob >= ref.blobs.size()) in.reject();
  return ref;
}

Result<RunPtr> open_run(const RunRef& ref, blob::Shelf& shelf) {
  blob::Blobs blobs = blob::hold_all(shelf, ref.blobs);
  const blob::Blob& home = *blobs[ref.manifest.blob];
  VARVE_ASSIGN(const std::string manifest, home.read(ref.manifest));
  ByteReader in(manifest);
  Run::Contents contents = read_manifest(in);
  if (!in.finished() || contents.first != ref.first || contents.last < ref.last) {
    return home.malformed(ref.manifest);
  }
  return Run(std::move(contents), std::move(blobs), ref.manifest).capped(ref.last);
}

}  // namespace varve::index
