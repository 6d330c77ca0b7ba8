#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/error.h"
#include "index/indexes.h"
#include "index/leaf_version.h"
#include "index/tree_reader.h"

namespace varve::index {

// The part that a tree plays in its run.
enum class Role : std::uint8_t { kLive, kEnded, kTombstones };

// One tree's assertions and retractions within a view, in order. Outside a history view, an ended
// datom counts only if the view's last t falls within its life.
// Ownership: the tree, blobs, bounds and `hidden` must outlive it. Threads: one.
class Source {
 public:
  // It leaves out the attributes in `hidden`, which is sorted.
  Source(const Tree& tree, Role role, const blob::Blobs& blobs, const View& view,
         std::span<const AttrId> hidden, blob::Caching caching);

  // Whether a tree could have anything for `view`.
  static bool matters(const Tree& tree, Role role, const View& view);

  // Both leave the next datoms in `head`, which is empty at the end.
  Status seek(const Bounds& bounds);
  Status refill();

  [[nodiscard]] bool only_retracts() const { return role_ == Role::kTombstones; }
  // If `slice`, which came from `head`, is all of one leaf of live datoms.
  [[nodiscard]] std::optional<PlacedLeaf> whole_leaf(Slice slice) const;

  Slice head;

 private:
  Status take_version(const PlacedLeaf& placed);
  void filter(const Node& leaf, std::size_t begin, std::size_t end);
  [[nodiscard]] bool shows(T t) const { return view_.first <= t && t <= view_.last; }

  TreeReader reader_;
  Role role_;
  View view_;
  std::span<const AttrId> hidden_;
  bool filtered_;
  bool versioned_;
  LeafRows unread_;
  std::size_t window_ = 0;
  std::unique_ptr<Datoms> kept_;
  std::shared_ptr<const LeafVersion> version_;
};

}  // namespace varve::index
