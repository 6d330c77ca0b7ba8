#include "index/merge.h"

#include <algorithm>

#include "base/limits.h"
#include "index/order.h"

namespace varve::index {
namespace {

// A shorter stretch from one tree is copied, so that interleaved runs still give full slices.
constexpr std::size_t kLongStretch = 32;
constexpr std::size_t kBufferRows = 1024;
constexpr std::size_t kBufferTextBytes = 256 * kKiB;

// Makes `view` outlive the text that it came with.
void keep_text(ValueView& view, Value& owner) {
  if (!is_text(view.type())) return;
  owner = Value(view);
  view = owner;
}

}  // namespace

Cursor::Merge::Merge(const Range& range, const View& view, std::vector<AttrId> hidden, Holds holds,
                     blob::Caching caching)
    : holds_(std::move(holds)), view_(view), hidden_(std::move(hidden)) {
  seek(range);
  for (const RunPtr& run : *holds_.runs) {
    if (health_) health_ = add_sources(*run, caching);
  }
  if (health_ && holds_.memtable) health_ = add_sources(*holds_.memtable, caching);
}

Status Cursor::Merge::add_sources(const Run& run, blob::Caching caching) {
  if (run.first() > view_.last || run.last() < view_.first) return {};
  VARVE_ASSIGN(const Trees* trees, run.trees(bounds_.range.order, bounds_.range.from.a));
  if (trees == nullptr) return {};
  const View view = {view_.first, std::min(view_.last, run.last()), view_.history};
  const auto add = [&](const Tree& tree, Role role) {
    if (Source::matters(tree, role, view)) {
      sources_.emplace_back(tree, role, run.blobs(), view, hidden_, caching);
    }
  };
  // Retractions matter only to what older runs have contributed.
  if (view.history || !sources_.empty()) add(trees->tombstones, Role::kTombstones);
  add(trees->ended, Role::kEnded);
  add(trees->live, Role::kLive);
  return {};
}

void Cursor::Merge::seek(const Range& range) {
  bounds_ = Bounds::of(range);
  keep_text(bounds_.range.from.v, from_);
  keep_text(bounds_.range.to.v, to_);
  started_ = false;
}

Result<Slice> Cursor::Merge::next() {
  if (health_) health_ = std::exchange(started_, true) ? settle_front() : start();
  if (!health_) return std::unexpected(health_.error());
  if (queue_.empty()) return Slice();
  if (Source& only = *queue_[0]; queue_.size() == 1 && !only.only_retracts()) {
    return std::exchange(only.head, {});
  }
  Result<Slice> slice = gather();
  if (!slice) health_ = std::unexpected(slice.error());
  return slice;
}

Status Cursor::Merge::start() {
  queue_.clear();
  for (Source& source : sources_) {
    VARVE_TRY(source.seek(bounds_));
    if (!source.head.empty()) queue_.push_back(&source);
  }
  if (queue_.size() > 1) {
    std::ranges::sort(queue_, [this](Source* a, Source* b) { return precedes(*a, *b); });
  }
  return {};
}

Status Cursor::Merge::settle_front() {
  if (queue_.empty()) return {};
  Source* front = queue_[0];
  if (front->head.empty()) VARVE_TRY(front->refill());
  if (front->head.empty()) {
    queue_.erase(queue_.begin());
    return {};
  }
  std::size_t place = 0;
  for (; place + 1 < queue_.size() && precedes(*queue_[place + 1], *front); ++place) {
    queue_[place] = queue_[place + 1];
  }
  queue_[place] = front;
  return {};
}

Result<Slice> Cursor::Merge::gather() {
  buffer_.clear();
  while (!queue_.empty() && buffer_.size() < kBufferRows &&
         buffer_.v.text_bytes() < kBufferTextBytes) {
    Slice& head = queue_[0]->head;
    bool shown = view_.history || !queue_[0]->only_retracts();
    std::size_t end = head.end;
    if (queue_.size() > 1) {
      const Slice& rival = queue_[1]->head;
      const Key limit = key_at(*rival.rows, rival.begin);
      end = gallop(head.begin, head.end, below(bounds_.range.order, *head.rows, limit));
    }
    if (end == head.begin) {  // the rival has a newer event for this key
      ++end;
      shown = view_.history;
    }
    const Slice stretch = {head.rows, head.begin, end};
    if (shown && stretch.size() >= kLongStretch) {
      if (!buffer_.empty()) break;
      head.begin = end;
      return stretch;
    }
    if (shown && stretch.size() == 1) {
      buffer_.push_back((*head.rows)[head.begin]);
    } else if (shown) {
      buffer_.append(*head.rows, head.begin, end);
    }
    head.begin = end;
    VARVE_TRY(settle_front());
  }
  return Slice{&buffer_, 0, buffer_.size()};
}

bool Cursor::Merge::precedes(const Source& a, const Source& b) const {
  const auto by_key =
      compare(bounds_.range.order, *a.head.rows, a.head.begin, key_at(*b.head.rows, b.head.begin));
  if (by_key != 0) return by_key < 0;
  return a.head.rows->stamp[a.head.begin] < b.head.rows->stamp[b.head.begin];
}

Cursor::Cursor(std::unique_ptr<Merge> merge) : merge_(std::move(merge)) {}
Cursor::Cursor(Cursor&& other) noexcept = default;
Cursor& Cursor::operator=(Cursor&& other) noexcept = default;
Cursor::~Cursor() = default;

Result<Slice> Cursor::next() { return merge_->next(); }
void Cursor::seek(const Range& range) { merge_->seek(range); }

}  // namespace varve::index
