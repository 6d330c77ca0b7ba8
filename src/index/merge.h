#pragma once

#include <absl/container/inlined_vector.h>

#include <memory>
#include <vector>

#include "index/cursor.h"
#include "index/run.h"
#include "index/source.h"

namespace varve::index {

// Merges runs' trees by key and t. Outside a history view, the newest event of a key decides
// whether it is shown.
class Cursor::Merge {
 public:
  // What keeps the runs alive.
  struct Holds {
    std::shared_ptr<const std::vector<RunPtr>> runs;
    Cow<Run> memtable;
  };

  // It leaves out the attributes in `hidden`, which is sorted.
  Merge(const Range& range, const View& view, std::vector<AttrId> hidden, Holds holds,
        blob::Caching caching = blob::Caching::kKeep);
  Merge(const Merge&) = delete;
  Merge& operator=(const Merge&) = delete;
  ~Merge() = default;

  void seek(const Range& range);
  Result<Slice> next();
  // If `slice`, which next() just gave, is all of one leaf that no other run has a say in.
  [[nodiscard]] std::optional<PlacedLeaf> whole_leaf(Slice slice) const {
    return slice.rows == &buffer_ ? std::nullopt : queue_[0]->whole_leaf(slice);
  }

 private:
  Status add_sources(const Run& run, blob::Caching caching);
  Status start();
  Status settle_front();
  Result<Slice> gather();
  [[nodiscard]] bool precedes(const Source& a, const Source& b) const;

  Holds holds_;
  View view_;
  std::vector<AttrId> hidden_;
  Value from_;
  Value to_;
  Bounds bounds_;
  Status health_;  // after a failure, every call fails
  bool started_ = false;
  absl::InlinedVector<Source, 2> sources_;
  // Those with datoms left, in order of their heads. The first may be out of place, or exhausted,
  // from when a slice was given until the next call.
  absl::InlinedVector<Source*, 8> queue_;
  Datoms buffer_;
};

}  // namespace varve::index
