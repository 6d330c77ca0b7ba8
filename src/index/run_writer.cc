#include "index/run_writer.h"

#include <set>

#include "blob/writer.h"
#include "index/manifest.h"
#include "index/merge.h"
#include "index/order.h"
#include "index/tree_builder.h"

namespace varve::index {
namespace {

// Sorts a history, in order of key and t, into a run's three trees.
class TreesBuilder {
 public:
  TreesBuilder(Order order, blob::Writer& writer, std::size_t leaf_rows)
      : order_(order),
        live_(order, writer, leaf_rows),
        ended_(order, writer, leaf_rows),
        tombstones_(order, writer, leaf_rows) {}

  Status add(Slice events) {
    const Datoms& rows = *events.rows;
    while (!events.empty()) {
      std::size_t end = events.begin;
      while (end < events.end && is_added(rows.stamp[end])) ++end;
      if (end > events.begin) {
        // Only the last of these assertions can be the one that the next retraction ends.
        VARVE_TRY(release_held());
        VARVE_TRY(live_.add({&rows, events.begin, end - 1}));
        held_.push_back(rows[end - 1]);
      } else {
        VARVE_TRY(add_retraction(rows, end++));
      }
      events.begin = end;
    }
    return {};
  }

  Status add(const PlacedLeaf& untouched) {
    VARVE_TRY(release_held());
    return live_.add(untouched);
  }

  Result<Trees> finish() {
    VARVE_TRY(release_held());
    Trees trees;
    VARVE_ASSIGN(trees.live, live_.finish());
    VARVE_ASSIGN(trees.ended, ended_.finish());
    VARVE_ASSIGN(trees.tombstones, tombstones_.finish());
    return trees;
  }

 private:
  Status add_retraction(const Datoms& rows, std::size_t row) {
    if (held_.empty() || compare(order_, rows, row, key_at(held_, 0)) != 0) {
      VARVE_TRY(release_held());
      return tombstones_.add({&rows, row, row + 1});
    }
    VARVE_TRY(ended_.add(held_[0], t_of(rows.stamp[row])));
    held_.clear();
    return {};
  }

  Status release_held() {
    VARVE_TRY(live_.add({&held_, 0, held_.size()}));
    held_.clear();
    return {};
  }

  Order order_;
  TreeBuilder live_;
  TreeBuilder ended_;
  TreeBuilder tombstones_;
  Datoms held_;  // the last event, if it was an assertion
};

class RunWriter {
 public:
  RunWriter(std::span<const RunPtr> runs, blob::Shelf& shelf, const WriteOptions& options)
      : runs_(std::make_shared<const std::vector<RunPtr>>(runs.begin(), runs.end())),
        writer_(shelf, "run"),
        options_(options) {}

  Result<RunPtr> write(const Schema& schema) {
    Run::Contents contents = {runs_->front()->first(), runs_->back()->last()};
    VARVE_ASSIGN(contents.eavt, write_trees({Order::kEavt}));
    VARVE_ASSIGN(contents.vaet, write_trees({Order::kVaet}));
    for (const AttrId a : attributes()) {
      AttributeTrees trees{.has_avet = schema.in_avet(a)};
      VARVE_ASSIGN(trees.aevt, write_trees(Range::attribute(a)));
      if (trees.has_avet) {
        VARVE_ASSIGN(trees.avet, write_trees(Range::between(a, {}, ValueView::top())));
      }
      contents.attributes.push_back({a, Cow(std::move(trees))});
    }
    VARVE_ASSIGN(const blob::BlockRef manifest,
                 writer_.add(encode_manifest(contents), blob::Compression::kLz4));
    VARVE_ASSIGN(blob::Blobs blobs, writer_.finish());
    return std::make_shared<const Run>(std::move(contents), std::move(blobs), manifest);
  }

 private:
  [[nodiscard]] std::set<AttrId> attributes() const {
    std::set<AttrId> ids;
    for (const RunPtr& run : *runs_) {
      for (const Run::Entry& entry : run->contents().attributes) ids.insert(entry.a);
    }
    return ids;
  }

  Result<Trees> write_trees(const Range& range) {
    Cursor::Merge history(range, {.history = true}, {}, {runs_}, blob::Caching::kBypass);
    TreesBuilder builder(range.order, writer_, options_.leaf_rows);
    while (options_.cancellation == nullptr || !options_.cancellation->cancelled()) {
      VARVE_ASSIGN(const Slice events, history.next());
      if (events.empty()) return builder.finish();
      const std::optional<PlacedLeaf> leaf = history.whole_leaf(events);
      VARVE_TRY(leaf ? builder.add(*leaf) : builder.add(events));
    }
    return fail(Code::kCancelled, "indexing was stopped");
  }

  std::shared_ptr<const std::vector<RunPtr>> runs_;
  blob::Writer writer_;
  WriteOptions options_;
};

}  // namespace

Result<RunPtr> write_run(std::span<const RunPtr> runs, const Schema& schema, blob::Shelf& shelf,
                         const WriteOptions& options) {
  VARVE_CHECK(!runs.empty());
  return RunWriter(runs, shelf, options).write(schema);
}

}  // namespace varve::index
