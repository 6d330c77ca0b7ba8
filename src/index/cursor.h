#pragma once

#include <memory>

#include "base/error.h"
#include "index/range.h"

namespace varve::index {

// Reads a range in index order, in slices. Where one run supplies a stretch, the slice is the
// cached leaf itself, not a copy. Equal keys, which only a history view has, come in order of t.
// Ownership: it keeps alive what it reads. Threads: one.
class Cursor {
 public:
  class Merge;

  explicit Cursor(std::unique_ptr<Merge> merge);
  Cursor(Cursor&& other) noexcept;
  Cursor& operator=(Cursor&& other) noexcept;
  ~Cursor();

  // The next datoms, valid until the next call; empty at the end. A slice may end anywhere, even
  // among one entity's values. Fails only if a block is unreadable or damaged.
  Result<Slice> next();

  // Starts over on another range of the same order (and, in AEVT and AVET, the same attribute).
  // Far cheaper than a new cursor, and cheapest when the range starts shortly after the last.
  void seek(const Range& range);

  // Calls `visit(const Datom&)` for each remaining datom.
  template <typename Visit>
  Status for_each(const Visit& visit) {
    while (true) {
      VARVE_ASSIGN(const Slice slice, next());
      if (slice.empty()) return {};
      for (std::size_t row = slice.begin; row < slice.end; ++row) visit((*slice.rows)[row]);
    }
  }

 private:
  std::unique_ptr<Merge> merge_;
};

}  // namespace varve::index
