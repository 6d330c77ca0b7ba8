// Blocks, and all that is stored in them or in a journal record. The first byte says which.
#include <gtest/gtest.h>

#include "blob/writer.h"
#include "engine/record.h"
#include "fuzz/target.h"
#include "index/manifest.h"
#include "log/page.h"
#include "model/convert.h"
#include "support/random_datoms.h"
#include "support/test_db.h"

namespace varve::fuzz {
namespace {

using test::must;

constexpr std::string_view kBlobName = "blob";

void show_values(const Datoms& datoms) {
  for (std::size_t row = 0; row < std::min<std::size_t>(datoms.size(), 64); ++row) {
    EXPECT_FALSE(excerpt(datoms[row].v).empty());
  }
}

// A fuzzer cannot guess checksums, so it is given them.
bool run_block(std::string_view bytes) {
  if (bytes.size() < sizeof(std::uint64_t))
    return blob::verify_blocks(bytes, kBlobName).has_value();
  std::string sealed;
  blob::append_copy(sealed, kBlobName, bytes);
  if (!blob::reseal(sealed, kBlobName, "copy")) return false;
  must(blob::verify_blocks(sealed, "copy"));
  EXPECT_FALSE(blob::verify_blocks(sealed, kBlobName));
  return true;
}

bool run_node(std::string_view bytes) {
  const std::optional<index::Node> node = index::Node::decode(bytes);
  if (!node) return false;
  show_values(node->rows);
  const std::string again = node->encode();
  EXPECT_EQ(index::Node::decode(again).value().encode(), again);
  return true;
}

bool run_page(std::string_view bytes) {
  const std::optional<log::Page> page = log::Page::decode(bytes);
  if (!page) return false;
  Transaction transaction;
  for (T t = page->first(); t != page->end() && t - page->first() < 8; ++t) {
    page->read(t, log::Hidden::kIncluded, transaction);
    show_values(transaction.datoms);
  }
  return true;
}

storage::CheckpointRef stored_block(std::string_view contents, blob::Shelf& shelf) {
  blob::Writer writer(shelf, "test");
  const blob::BlockRef block = must(writer.add(contents, blob::Compression::kNone));
  return {must(writer.finish()).front(), block};
}

bool run_manifest(std::string_view bytes) {
  const auto shelf = test::memory_shelf();
  const auto [blob, block] = stored_block(bytes, *shelf);
  return index::open_run({0, 0, {blob->name()}, block}, *shelf).has_value();
}

bool run_checkpoint(std::string_view bytes) {
  const auto shelf = test::memory_shelf();
  return storage::read_checkpoint(stored_block(bytes, *shelf), *shelf).has_value();
}

bool run_record(std::string_view bytes) {
  const auto shelf = test::memory_shelf();
  if (engine::checkpoint_in(bytes, *shelf)) return true;
  storage::Roots roots;
  std::set<DatabaseId> changed;
  return engine::fold_record(bytes, roots, changed, *shelf).has_value();
}

bool run_blob(std::string_view input) {
  if (input.empty()) return false;
  const std::string_view bytes = input.substr(1);
  switch (input[0]) {
    case 'b':
      return run_block(bytes);
    case 'n':
      return run_node(bytes);
    case 'p':
      return run_page(bytes);
    case 'm':
      return run_manifest(bytes);
    case 'c':
      return run_checkpoint(bytes);
    case 'r':
      return run_record(bytes);
    default:
      return false;
  }
}

Inputs blob_seeds() {
  Inputs seeds;
  for (const auto way :
       {blob::Compression::kNone, blob::Compression::kLz4, blob::Compression::kZstd}) {
    std::string bytes;
    blob::append_block(bytes, kBlobName, std::string(60, 'x'), way);
    seeds.push_back('b' + bytes);
  }
  std::mt19937_64 random(1);
  for (const std::size_t size : {1, 5, 40}) {
    const Transaction transaction{.datoms = test::random_datoms(random, size, 0)};
    seeds.push_back('n' + index::Node{.rows = transaction.datoms}.encode());
    log::Page page;
    page.append(transaction);
    seeds.push_back('p' + page.encode());
    seeds.push_back('r' + engine::Record()
                              .transaction(DatabaseId{1}, transaction)
                              .cursor(DatabaseId{1}, "sink", "7")
                              .garbage({"old"})
                              .drop(DatabaseId{1})
                              .take());
  }

  test::TestDb db("[]");
  db.merge();
  const index::Run& run = *db.db().indexes().runs().front();
  seeds.push_back('m' + index::encode_manifest(run.contents()));
  const Result<std::string> root = run.blobs().front()->read(run.contents().eavt.live.root.block);
  seeds.push_back('n' + must(root));

  const auto shelf = test::memory_shelf();
  const storage::Root stored{.runs = {index::ref_of(run)}, .cursors = {{"sink", "7"}}};
  const auto ref =
      must(storage::write_checkpoint({{{DatabaseId{1}, stored}}, {{"old", 5}}}, *shelf));
  seeds.push_back('c' + must(ref.blob->read(ref.block)));
  seeds.push_back('r' + engine::Record().checkpoint(journal::LogIndex{3}, ref).take());
  seeds.push_back(
      'r' + engine::Record().root(DatabaseId{1}, stored).run(DatabaseId{1}, stored.runs[0]).take());
  return seeds;
}

}  // namespace

const Target kBlob = {"blob", run_blob, blob_seeds};

}  // namespace varve::fuzz
