// Patterns whose rows name entities: sort those, and walk an index alongside.
#include <numeric>

#include "index/node.h"
#include "index/order.h"
#include "query/exec/entity_keys.h"
#include "query/exec/pattern_match.h"

namespace varve::query {
namespace {

using index::Slice;

class PatternMerge : public PatternMatch {
 public:
  using PatternMatch::PatternMatch;

 protected:
  // To pass over datoms is free in a stored leaf, but not where runs interleave and slices are
  // copies, which are shorter. The last slice is the guide.
  [[nodiscard]] bool reads_leaves() const { return reads_leaves_; }
  void note_origin(const Slice& slice) {
    reads_leaves_ = slice.rows->size() > index::kLeafRows * 3 / 4;
  }

  // Pairs the entities from `begin` to `end` with their datoms. `find(from, id)` gives the first
  // place that may hold one, and `holds(place, id)` says if it does.
  template <typename Find, typename Holds>
  Status pair_each(const SortedEntities& entities, std::size_t begin, std::size_t end,
                   const Slice& slice, const Find& find, const Holds& holds) {
    std::size_t place = slice.begin;
    std::size_t pairs = 0;
    for (const auto ids = entities.ids(); begin < end; ++begin) {
      const auto e = static_cast<EntityId>(ids[begin]);
      place = find(place, e);
      for (std::size_t at = place; at < slice.end && holds(at, e); ++at) {
        if (pairs == from_.size()) [[unlikely]] {
          make_room(2 * pairs);
          pairs_ = std::exchange(pairs, 0);
          VARVE_TRY(take_merged(entities, slice));
        }
        from_[pairs] = static_cast<Row>(begin);
        at_[pairs++] = static_cast<Row>(at);
      }
    }
    pairs_ = pairs;
    return take_merged(entities, slice);
  }

  // Here `from_` has places among the entities.
  Status take_merged(const SortedEntities& entities, const Slice& slice) {
    VARVE_TRY(budget().touch(pairs_));
    entities.to_rows({from_.data(), pairs_});
    if (has_range_type(slice.rows->v)) {
      keep_pairs([range = *word_range_, words = slice.rows->v.words().data()](Row, Row at) {
        return range.holds(words[at]);
      });
    }
    return take(*slice.rows, known_[kE] && known_[kV]);
  }

 private:
  bool reads_leaves_ = false;
};

// Entities that lie close together share one read of the attribute.
class EntityMerge final : public PatternMerge {
 public:
  using PatternMerge::PatternMerge;

 private:
  Status pair_rows() override {
    const SortedEntities entities(*in_->columns[clause().terms[kE].var]);
    const auto ids = entities.ids();
    make_room(ids.size());
    for (std::size_t begin = 0; begin < ids.size();) {
      const std::size_t end = begin + stretch_length(ids.subspan(begin));
      VARVE_TRY(merge_stretch(entities, begin, end));
      begin = end;
    }
    return {};
  }

  [[nodiscard]] std::size_t stretch_length(std::span<const std::int64_t> ids) const {
    constexpr std::int64_t kNarrowGap = 16;
    if ((ids.back() - ids.front()) / kNarrowGap <= std::ssize(ids)) return ids.size();
    const std::int64_t widest = reads_leaves() ? index::kLeafRows : 8 * kNarrowGap;
    const auto last = std::ranges::adjacent_find(
        ids, [=](std::int64_t id, std::int64_t next) { return next - id > widest; });
    return last == ids.end() ? ids.size() : last - ids.begin() + 1;
  }

  Status merge_stretch(const SortedEntities& entities, std::size_t begin, std::size_t end) {
    const auto ids = entities.ids();
    const auto id = [&](std::size_t place) { return static_cast<EntityId>(ids[place]); };
    index::Range range = index::Range::values(id(begin), pattern_.attribute->id);
    range.to.e = id(end - 1);
    index::Cursor& cursor = cursors_.open(range);
    while (true) {
      VARVE_ASSIGN(const Slice slice, cursor.next());
      if (slice.empty()) return budget().tick(1);
      note_origin(slice);
      const EntityId first = slice.rows->e[slice.begin];
      const EntityId last = slice.rows->e[slice.end - 1];
      // `begin` stays behind, since the last entity may go on in the next slice.
      begin = index::gallop(begin, end, [&](std::size_t place) { return id(place) < first; });
      const std::size_t stop =
          index::gallop(begin, end, [&](std::size_t place) { return id(place) <= last; });
      const bool has_every_entity = pattern_.single && raw(last) - raw(first) == slice.size() - 1;
      VARVE_TRY(has_every_entity ? index_slice(entities, begin, stop, slice)
                                 : merge_slice(entities, begin, stop, slice));
      if (pattern_.single) begin = stop;
    }
  }

  // With one datom for each id from its first to its last, an id gives its datom's place.
  Status index_slice(const SortedEntities& entities, std::size_t begin, std::size_t end,
                     const Slice& slice) {
    const auto origin = static_cast<std::int64_t>(raw(slice.rows->e[slice.begin]) - slice.begin);
    for (; begin < end; begin += kBatchRows) {
      pairs_ = std::min(end - begin, kBatchRows);
      std::iota(from_.data(), from_.data() + pairs_, static_cast<Row>(begin));
      std::ranges::transform(entities.ids().subspan(begin, pairs_), at_.data(),
                             [=](std::int64_t id) { return static_cast<Row>(id - origin); });
      VARVE_TRY(take_merged(entities, slice));
    }
    return {};
  }

  Status merge_slice(const SortedEntities& entities, std::size_t begin, std::size_t end,
                     const Slice& slice) {
    const std::span<const EntityId> stored(slice.rows->e.data(), slice.end);
    return pair_each(
        entities, begin, end, slice,
        [=](std::size_t from, EntityId e) { return advance_to(stored, from, e); },
        [=](std::size_t at, EntityId e) { return stored[at] == e; });
  }
};

// A target may have any number of referrers, so it seeks anew after each slice that ends one's.
class TargetMerge final : public PatternMerge {
 public:
  using PatternMerge::PatternMerge;

 private:
  Status pair_rows() override {
    const SortedEntities targets(*in_->columns[clause().terms[kV].var]);
    make_room(targets.ids().size());
    for (std::size_t begin = 0; begin < targets.ids().size();) {
      VARVE_ASSIGN(begin, merge_from(targets, begin));
    }
    return {};
  }

  // Returns the first target that is still to do.
  Result<std::size_t> merge_from(const SortedEntities& targets, std::size_t begin) {
    const auto ids = targets.ids();
    const std::size_t end =
        reads_leaves() ? ids.size() : index::gallop(begin, ids.size(), [&](std::size_t place) {
          return ids[place] == ids[begin];
        });
    const AttrId a = pattern_.attribute->id;
    index::Range range = range_for(pattern_, *pattern_.attribute, std::nullopt,
                                   ValueView(ValueType::kRef, ids[begin]));
    range.to.v = ValueView(ValueType::kRef, ids[end - 1]);
    index::Cursor& cursor = cursors_.open(range);
    while (true) {
      VARVE_ASSIGN(const Slice slice, cursor.next());
      VARVE_TRY(budget().tick(1));
      if (slice.empty()) return end;
      note_origin(slice);
      const auto key = [&, words = slice.rows->v.words()](std::size_t at) {
        return std::pair(words[at], slice.rows->a[at]);
      };
      const auto key_of = [=](auto id) { return std::pair(static_cast<std::int64_t>(id), a); };
      const auto last = key(slice.end - 1);
      const std::size_t stop =
          index::gallop(begin, end, [&](std::size_t place) { return key_of(ids[place]) <= last; });
      const auto find = [&](std::size_t from, EntityId e) {
        return index::gallop(from, slice.end, [&](std::size_t at) { return key(at) < key_of(e); });
      };
      VARVE_TRY(pair_each(targets, begin, stop, slice, find,
                          [&](std::size_t at, EntityId e) { return key(at) == key_of(e); }));
      begin =
          index::gallop(begin, stop, [&](std::size_t place) { return key_of(ids[place]) < last; });
      if (begin == stop) return stop;
    }
  }
};

}  // namespace

std::unique_ptr<Operator> make_entity_merge(Wiring wiring) {
  return std::make_unique<EntityMerge>(std::move(wiring));
}

std::unique_ptr<Operator> make_target_merge(Wiring wiring) {
  return std::make_unique<TargetMerge>(std::move(wiring));
}

}  // namespace varve::query
