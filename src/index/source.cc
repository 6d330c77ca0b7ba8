#include "index/source.h"

#include <algorithm>

namespace varve::index {
namespace {

// Rows filtered at a time. It starts small for readers that want only the first few.
constexpr std::size_t kFirstWindow = 32;
constexpr std::size_t kLastWindow = 2048;
// Fewer rows of a leaf than this are filtered each time.
constexpr std::size_t kWorthAVersion = 128;

// The least t or `until` that a subtree must reach to have anything for `view`.
T needed_from(Role role, const View& view) {
  return role == Role::kEnded && !view.history ? std::max(view.first, view.last + 1) : view.first;
}

}  // namespace

Source::Source(const Tree& tree, Role role, const blob::Blobs& blobs, const View& view,
               std::span<const AttrId> hidden, blob::Caching caching)
    : reader_(tree, blobs, needed_from(role, view), view.last, caching),
      role_(role),
      view_(view),
      hidden_(hidden),
      filtered_(role == Role::kEnded || !hidden.empty() || tree.root.oldest < view.first ||
                tree.root.newest > view.last),
      versioned_(filtered_ && !view.history && view.first == 0 && !blobs.empty()) {}

bool Source::matters(const Tree& tree, Role role, const View& view) {
  return !tree.empty() && tree.root.oldest <= view.last &&
         tree.root.newest >= needed_from(role, view);
}

Status Source::seek(const Bounds& bounds) {
  window_ = kFirstWindow;
  VARVE_ASSIGN(unread_, reader_.seek(bounds));
  if (!unread_.empty()) return refill();
  head = {};
  return {};
}

Status Source::refill() {
  head = {};
  while (head.empty()) {
    if (unread_.empty()) {
      VARVE_ASSIGN(unread_, reader_.next());
      if (unread_.empty()) break;
    }
    if (versioned_ && unread_.end - unread_.begin >= kWorthAVersion) {
      VARVE_TRY(take_version(reader_.leaf()));
      continue;
    }
    const std::size_t begin = unread_.begin;
    unread_.begin = filtered_ ? std::min(begin + window_, unread_.end) : unread_.end;
    head = {&unread_.leaf->rows, begin, unread_.begin};
    if (filtered_) filter(*unread_.leaf, begin, unread_.begin);
  }
  return {};
}

std::optional<PlacedLeaf> Source::whole_leaf(Slice slice) const {
  const PlacedLeaf placed = reader_.leaf();
  const bool whole = slice.rows == &placed.leaf->rows && slice.size() == slice.rows->size();
  return whole && role_ == Role::kLive ? std::optional(placed) : std::nullopt;
}

Status Source::take_version(const PlacedLeaf& placed) {
  const LeafRows rows = std::exchange(unread_, {});
  if (role_ != Role::kEnded && placed.child->newest <= view_.last) {
    head = {&rows.leaf->rows, rows.begin, rows.end};
    return {};
  }
  const auto make = [&]() -> Result<LeafVersion> { return LeafVersion(*rows.leaf, view_.last); };
  VARVE_ASSIGN(version_, placed.blob->cached<LeafVersion>(placed.child->block, view_.last,
                                                          blob::Caching::kKeep, make));
  head = version_->part(rows.begin, rows.end);
  return {};
}

void Source::filter(const Node& leaf, std::size_t begin, std::size_t end) {
  window_ = std::min(window_ * 4, kLastWindow);
  const Datoms& rows = leaf.rows;
  const bool both_events = role_ == Role::kEnded && view_.history;
  const bool must_outlast = role_ == Role::kEnded && !view_.history;
  const auto visible = [&](std::size_t row) {
    return hidden_.empty() || !std::ranges::binary_search(hidden_, rows.a[row]);
  };
  const auto passes = [&](std::size_t row) {
    return shows(t_of(rows.stamp[row])) && (!must_outlast || leaf.until[row] > view_.last) &&
           visible(row);
  };

  if (!both_events) {
    // Rows that pass side by side need no copy.
    while (begin < end && !passes(begin)) ++begin;
    std::size_t stop = begin;
    while (stop < end && passes(stop)) ++stop;
    while (end > stop && !passes(end - 1)) --end;
    head = {&rows, begin, stop};
    if (stop == end) return;
  }
  if (!kept_) kept_ = std::make_unique<Datoms>();
  kept_->clear();
  for (std::size_t row = begin; row < end; ++row) {
    if (passes(row)) kept_->push_back(rows[row]);
    if (both_events && shows(leaf.until[row]) && visible(row)) {
      kept_->push_back({rows.e[row], rows.a[row], rows.v[row], leaf.until[row], false});
    }
  }
  head = {kept_.get(), 0, kept_->size()};
}

}  // namespace varve::index
