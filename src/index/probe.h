#pragma once

#include <absl/container/inlined_vector.h>

#include <memory>
#include <optional>
#include <span>

#include "base/error.h"
#include "index/indexes.h"

namespace varve::blob {
class Blob;
}

namespace varve::index {

struct Child;
struct Node;

// Point reads, at a fraction of a cursor's cost. Each gives the keys that a scan would, which are
// valid until the next. Where they are many, and in a history view, it gives nothing, and the
// caller must scan. Ownership: the indexes must outlive it. If it is used often, it holds on to 16
// MiB of nodes. Threads: one.
class Probe {
 public:
  using Keys = std::span<const Key>;
  using Found = Result<std::optional<Keys>>;

  Probe(const Indexes& indexes, const View& view);
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe();

  // As the Range of the same name.
  Found entity(EntityId e);
  Found values(EntityId e, AttrId a);
  Found holders(AttrId a, ValueView v);

 private:
  struct Kept;
  template <typename Lead>
  class Search;

  void begin();
  Result<const Node*> load(const Child& child, const blob::Blob& file);

  const Indexes& indexes_;
  View view_;
  std::size_t calls_ = 0;
  absl::InlinedVector<Key, 8> found_;
  absl::InlinedVector<std::shared_ptr<const void>, 4> held_;  // until the next read
  std::unique_ptr<Kept> kept_;
};

}  // namespace varve::index
