#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/error.h"
#include "index/cursor.h"
#include "index/indexes.h"
#include "model/schema.h"

namespace varve {

struct AttributeStats;
class StatsCache;

// A database as of one transaction, seen through a time view. Its answers never change.
// Ownership: copies are cheap and keep what they read alive and safe from garbage collection.
// Threads: share a const Db freely. Changing one copy never affects another.
class Db {
 public:
  // Before transaction 0: only the built-in attributes, and no datoms.
  Db();
  // Over stored runs. `instant` and `next_entity` are those of their last transaction.
  static Result<Db> open(index::Indexes indexes, Millis instant, std::uint64_t next_entity);

  // These four describe the latest transaction, whatever the view.
  [[nodiscard]] T basis() const { return indexes_.last_t(); }
  [[nodiscard]] Millis instant() const { return instant_; }
  [[nodiscard]] std::uint64_t next_entity() const { return next_entity_; }
  [[nodiscard]] const Schema& schema() const { return *schema_; }

  // Views compose. as_of includes t; since keeps what was stated after t; history shows every
  // assertion and retraction, except of :db/noHistory attributes.
  [[nodiscard]] Db as_of(T t) const;
  [[nodiscard]] Db since(T t) const;
  [[nodiscard]] Db history() const;
  // The latest facts, without any view.
  [[nodiscard]] Db current() const;
  [[nodiscard]] const index::View& view() const { return view_; }
  // Here a fact occurs many times, so not even a cardinality-one attribute has just one value.
  [[nodiscard]] bool is_history() const { return view_.history; }

  // AVET needs an attribute that is indexed(). Hidden attributes are only in AEVT and AVET.
  [[nodiscard]] index::Cursor scan(const index::Range& range) const;
  // The first value of `a` on `e`.
  [[nodiscard]] Result<std::optional<Value>> value(EntityId e, AttrId a) const;
  // The first entity that has `v` for `a`, which is indexed().
  [[nodiscard]] Result<std::optional<EntityId>> holder(AttrId a, ValueView v) const;

  // About how many datoms scan(range) gives, from the trees' counts: it reads at most two leaves
  // a tree, and none for a whole attribute. Only for planning: zero does not prove it empty.
  [[nodiscard]] Result<std::uint64_t> estimate(const index::Range& range) const;
  // Sampled, and cached until the attribute has grown or shrunk a good deal. Only for planning.
  [[nodiscard]] Result<std::shared_ptr<const AttributeStats>> stats(AttrId a) const;

  // The last transaction at or before `instant`; 0 if there is none.
  [[nodiscard]] Result<T> t_at(Millis instant) const;
  // Where `t`, which is at most basis(), lies in this history.
  [[nodiscard]] Result<Position> position(T t) const;
  // False for a position that is ahead of this history or on another branch of it.
  [[nodiscard]] Result<bool> has_passed(Position position) const;

  // Advances this copy by the next transaction, which was validated against it. No I/O.
  void apply(const Transaction& transaction);

  // For storage, which swaps runs for others that hold the same datoms.
  [[nodiscard]] const index::Indexes& indexes() const { return indexes_; }
  index::Indexes& indexes() { return indexes_; }

 private:
  index::Indexes indexes_;
  std::shared_ptr<const Schema> schema_;
  std::shared_ptr<StatsCache> stats_;
  index::View view_;
  Millis instant_ = 0;
  std::uint64_t next_entity_ = kFirstUserSequence;
};

}  // namespace varve
