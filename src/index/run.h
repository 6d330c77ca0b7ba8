#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "blob/shelf.h"
#include "index/indexes.h"
#include "index/tree.h"
#include "model/schema.h"

namespace varve::index {

// What a run's transactions did, in one order. The present is read without touching `ended`.
struct Trees {
  Tree live;        // asserted in this run, and not retracted in it
  Tree ended;       // asserted and retracted in this run
  Tree tombstones;  // retractions of what an older run asserted

  // Adds the newest assertion or retraction, to trees in memory.
  void record(Order order, const Datom& datom);
};

struct AttributeTrees {
  Trees aevt;
  Trees avet;
  bool has_avet = false;  // false if it was not indexed when the run was made
};

// The datoms of a range of transactions in every order, in memory or stored.
// Threads: share a const one freely.
class Run {
 public:
  struct Entry {
    AttrId a{};
    Cow<AttributeTrees> trees;
  };
  struct Contents {
    T first = 0;
    T last = 0;
    Trees eavt;
    Trees vaet;
    std::vector<Entry> attributes;  // by id
  };

  Run() = default;
  // An empty memtable.
  explicit Run(T first) : contents_{first, first}, last_(first) {}
  // In memory, but not to be added to.
  Run(Contents contents, std::size_t memory)
      : contents_(std::move(contents)), last_(contents_.last), memory_(memory) {}
  // A stored run, whose `manifest` block holds the encoded contents.
  Run(Contents contents, blob::Blobs blobs, blob::BlockRef manifest);

  [[nodiscard]] T first() const { return contents_.first; }
  // A fork's run may hold later transactions than this, which it never shows.
  [[nodiscard]] T last() const { return last_; }
  [[nodiscard]] const Contents& contents() const { return contents_; }
  [[nodiscard]] bool is_stored() const { return !blobs_.empty(); }
  [[nodiscard]] const blob::Blobs& blobs() const { return blobs_; }
  [[nodiscard]] blob::BlockRef manifest() const { return manifest_; }
  // About what a run in memory takes.
  [[nodiscard]] std::size_t memory() const { return memory_; }
  // Of any value that apply() has added.
  [[nodiscard]] std::size_t longest_text() const { return longest_text_; }

  // Rows of AEVT, which alone holds every datom.
  struct Sizes {
    std::uint64_t live = 0;
    std::uint64_t ended = 0;
    std::uint64_t tombstones = 0;

    [[nodiscard]] std::uint64_t total() const { return live + ended + tombstones; }
  };
  [[nodiscard]] Sizes sizes() const;
  // Whether it has datoms of an attribute that has been indexed since, or holds such an index in
  // memory for a change that was then refused. Writing it again cures both.
  [[nodiscard]] bool lacks_index(const Schema& schema) const;

  // The trees of `order` (for attribute `a`, if it is kept so); null if there are none. An AVET
  // that the run lacks is sorted from AEVT, and stays in memory for as long as the run.
  [[nodiscard]] Result<const Trees*> trees(Order order, AttrId a) const;

  // The same run, as far as `last`.
  [[nodiscard]] RunPtr capped(T last) const;

  // Adds the next transaction to a memtable. `schema` is the one that holds after it.
  void apply(const Transaction& transaction, const Schema& schema);

 private:
  struct Derived;

  AttributeTrees& edit(AttrId a, const Schema& schema);
  void add_missing_indexes(const Schema& schema);
  static std::shared_ptr<Derived> no_derived_trees();

  Contents contents_;
  T last_ = 0;
  blob::Blobs blobs_;
  blob::BlockRef manifest_;
  std::size_t memory_ = 0;
  std::size_t longest_text_ = 0;
  std::shared_ptr<Derived> derived_ = no_derived_trees();
};

}  // namespace varve::index
