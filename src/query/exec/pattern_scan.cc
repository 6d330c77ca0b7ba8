#include <algorithm>
#include <numeric>

#include "query/exec/entity_keys.h"
#include "query/exec/pipeline.h"

namespace varve::query {
namespace {

using index::Slice;

// Remembers a result for each of a few words. Stored columns keep a repeated text once, so this
// spares most of the comparing and copying of text.
class WordMemo {
 public:
  WordMemo() { words_.fill(-1); }

  template <typename Compute>
  std::int64_t get(std::int64_t word, const Compute& compute) {
    const std::size_t slot = static_cast<std::uint64_t>(word) * 0x9e37'79b9'7f4a'7c15 >> 58;
    if (words_[slot] != word) [[unlikely]] {
      words_[slot] = word;
      results_[slot] = compute();
    }
    return results_[slot];
  }

 private:
  std::array<std::int64_t, 64> words_{};
  std::array<std::int64_t, 64> results_{};
};

bool is_same(ValueView stored, ValueView value) {
  if (stored.type() == ValueType::kRef) return id_value(stored.as_ref()) == value;
  if (stored.type() == ValueType::kTuple) return query_value(stored).view() == value;
  return stored == value;
}

// The type of all the column's values, unless they differ or need converting.
std::optional<ValueType> simple_type(const Column& values) {
  const ValueType type = values.type(0);
  if (!values.uniform() || type == ValueType::kTuple) return std::nullopt;
  return type == ValueType::kRef ? ValueType::kLong : type;
}

std::int64_t tx_word(Stamp stamp) { return static_cast<std::int64_t>(tx_entity(t_of(stamp))); }

// Matches rows with datoms in three stages, a slice at a time: pair them by what the index
// orders, drop the pairs that differ elsewhere, and copy the outputs a column at a time.
class PatternScan final : public Operator {
 public:
  using Operator::Operator;

  Status push(const Batch& in) override {
    if (pattern_.impossible) return {};
    in_ = &in;
    if (only_filters()) matched_.assign(in.rows, 0);
    if (step().method == Method::kMerge) {
      VARVE_TRY(merge());
    } else {
      for (Row row = 0; row < in.rows; ++row) VARVE_TRY(seek(row));
    }
    for (Row row = 0; row < matched_.size(); ++row) {
      if (matched_[row] != 0) parents_.push_back(row);
    }
    return flush();
  }

 private:
  [[nodiscard]] bool only_filters() const { return outputs_.empty(); }
  [[nodiscard]] ValueView known(Place place, Row row) const {
    const Term& term = clause().terms[place];
    return term.is_constant() ? term.value.view() : (*in_->columns[term.var])[row];
  }

  Status seek(Row row) {
    const Schema& schema = pattern_.db->schema();
    std::optional<EntityId> e;
    if (known_[kE]) {
      if (known(kE, row).type() != ValueType::kLong) return {};
      e = known(kE, row).as_ref();
    }
    if (known_[kA]) {
      const ValueView a = known(kA, row);
      const Attribute* attribute =
          a.type() == ValueType::kLong ? schema.attribute(a.as_ref()) : nullptr;
      return attribute == nullptr ? Status() : seek_in(*attribute, e, row);
    }
    if (e) return read(index::Range::entity(*e), row, known_[kV]);
    for (const Attribute& attribute : schema.attributes()) VARVE_TRY(seek_in(attribute, e, row));
    return {};
  }

  Status seek_in(const Attribute& attribute, std::optional<EntityId> e, Row row) {
    std::optional<Value> v;
    if (known_[kV]) {
      v = stored_value(pattern_.db->schema(), attribute, known(kV, row));
      if (!v) return {};
    }
    const index::Range range = range_for(pattern_, attribute, e, v);
    return read(range, row, v && !e && range.order == index::Order::kAevt);
  }

  Status read(const index::Range& range, Row row, bool check_value) {
    index::Cursor& cursor = cursors_.open(range);
    while (!only_filters() || matched_[row] == 0) {
      VARVE_ASSIGN(const Slice slice, cursor.next());
      if (slice.empty()) break;
      for (std::size_t begin = slice.begin; begin < slice.end; begin += kBatchRows) {
        pairs_ = std::min(kBatchRows, slice.end - begin);
        make_room(pairs_);
        std::fill_n(from_.begin(), pairs_, row);
        std::iota(at_.data(), at_.data() + pairs_, static_cast<Row>(begin));
        VARVE_TRY(take(*slice.rows, check_value));
      }
    }
    return budget().tick(1);
  }

  // Entities that lie close together share one read of the attribute.
  Status merge() {
    constexpr std::uint64_t kWidestGap = 128;
    const auto far_apart = [](EntityKey a, EntityKey b) {
      return raw(b.entity()) - raw(a.entity()) > kWidestGap;
    };
    const std::vector<EntityKey> keys = sorted_entities(*in_->columns[clause().terms[kE].var]);
    make_room(keys.size());
    for (auto begin = keys.begin(); begin != keys.end();) {
      auto end = std::adjacent_find(begin, keys.end(), far_apart);
      if (end != keys.end()) ++end;
      VARVE_TRY(merge_stretch({begin, end}));
      begin = end;
    }
    return {};
  }

  Status merge_stretch(std::span<const EntityKey> keys) {
    index::Range range = index::Range::values(keys.front().entity(), pattern_.attribute->id);
    range.to.e = keys.back().entity();
    index::Cursor& cursor = cursors_.open(range);
    while (true) {
      VARVE_ASSIGN(const Slice slice, cursor.next());
      if (slice.empty()) return budget().tick(1);
      VARVE_TRY(has_every_entity(slice) ? index_slice(keys, slice) : merge_slice(keys, slice));
      // The last entity may go on in the next slice.
      const EntityKey resume(slice.rows->e[slice.end - 1], 0);
      keys = {std::ranges::lower_bound(keys, resume), keys.end()};
    }
  }

  // Whether it has exactly one datom for each id from its first to its last.
  [[nodiscard]] bool has_every_entity(const Slice& slice) const {
    const auto& entities = slice.rows->e;
    return pattern_.single &&
           raw(entities[slice.end - 1]) - raw(entities[slice.begin]) == slice.size() - 1;
  }

  // Where has_every_entity(), an id gives its datom's place without a search.
  Status index_slice(std::span<const EntityKey> keys, const Slice& slice) {
    const std::uint64_t first = raw(slice.rows->e[slice.begin]);
    const auto* end = std::to_address(
        std::ranges::lower_bound(keys, EntityKey(EntityId{first + slice.size()}, 0)));
    const auto* next =
        std::to_address(std::ranges::lower_bound(keys, EntityKey(EntityId{first}, 0)));
    for (; next != end; next += std::min<std::size_t>(end - next, kBatchRows)) {
      pairs_ = std::min<std::size_t>(end - next, kBatchRows);
      for (std::size_t i = 0, count = pairs_; i < count; ++i) {
        from_[i] = next[i].row();
        at_[i] = static_cast<Row>(slice.begin + (raw(next[i].entity()) - first));
      }
      VARVE_TRY(take(*slice.rows, known_[kV]));
    }
    return {};
  }

  Status merge_slice(std::span<const EntityKey> keys, const Slice& slice) {
    const std::span<const EntityId> entities(slice.rows->e.data(), slice.end);
    std::size_t place = slice.begin;
    std::size_t pairs = 0;
    for (const EntityKey key : keys) {
      if (key.entity() > entities.back()) break;
      place = advance_to(entities, place, key.entity());
      for (std::size_t at = place; at < entities.size() && entities[at] == key.entity(); ++at) {
        if (pairs == from_.size()) [[unlikely]] {
          make_room(std::min(2 * pairs, kBatchRows));
          pairs_ = std::exchange(pairs, 0);
          VARVE_TRY(take(*slice.rows, known_[kV]));
        }
        from_[pairs] = key.row();
        at_[pairs++] = static_cast<Row>(at);
      }
    }
    pairs_ = pairs;
    return take(*slice.rows, known_[kV]);
  }

  void make_room(std::size_t pairs) {
    pairs = std::clamp(pairs, from_.size(), kBatchRows);
    from_.resize(pairs);
    at_.resize(pairs);
  }

  template <typename Test>
  void keep_pairs(const Test& test) {
    std::size_t kept = 0;
    for (std::size_t i = 0, count = pairs_; i < count; ++i) {
      const Row row = from_[i];
      const Row at = at_[i];
      from_[kept] = row;
      at_[kept] = at;
      kept += test(row, at) ? 1 : 0;
    }
    pairs_ = kept;
  }

  void check_values(const Column& values) {
    const Term& term = clause().terms[kV];
    const ValueView constant = term.value;
    const auto words = values.words();
    if (!term.is_constant() || simple_type(values) != constant.type()) {
      keep_pairs([&](Row row, Row at) { return is_same(values[at], known(kV, row)); });
    } else if (is_text(constant.type())) {
      WordMemo memo;
      keep_pairs([&](Row, Row at) {
        return memo.get(words[at], [&] { return values.text(words[at]) == constant.text(); }) != 0;
      });
    } else {
      keep_pairs([&](Row, Row at) { return words[at] == constant.word(); });
    }
  }

  Status take(const Datoms& datoms, bool check_value) {
    VARVE_TRY(budget().touch(pairs_));
    if (check_value) check_values(datoms.v);
    if (known_[kTx]) {
      keep_pairs([&](Row row, Row at) {
        return known(kTx, row) == ValueView::integer(tx_word(datoms.stamp[at]));
      });
    }
    if (known_[kAdded]) {
      keep_pairs([&](Row row, Row at) {
        return known(kAdded, row) == ValueView::boolean(is_added(datoms.stamp[at]));
      });
    }
    if (only_filters()) {
      for (const Row row : RowList(from_.data(), pairs_)) matched_[row] = 1;
      return {};
    }
    parents_.insert(parents_.end(), from_.data(), from_.data() + pairs_);
    bool full = parents_.size() >= kBatchRows;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      copy_place(datoms, step().outputs[i].place, outputs_[i]);
      full |= outputs_[i].text_bytes() >= kBatchBytes;
    }
    return full ? flush() : Status();
  }

  template <typename Word>
  void copy_words(ValueType type, Vector& out, const Word& word) const {
    std::transform(at_.data(), at_.data() + pairs_, out.extend(type, pairs_).begin(),
                   [&](Row at) { return static_cast<std::int64_t>(word(at)); });
  }

  void copy_place(const Datoms& datoms, std::size_t place, Vector& out) const {
    if (place == kE) {
      copy_words(ValueType::kLong, out, [&](Row at) { return datoms.e[at]; });
    } else if (place == kA) {
      copy_words(ValueType::kLong, out, [&](Row at) { return datoms.a[at]; });
    } else if (place == kV) {
      copy_values(datoms.v, out);
    } else if (place == kTx) {
      copy_words(ValueType::kLong, out, [&](Row at) { return tx_word(datoms.stamp[at]); });
    } else {
      copy_words(ValueType::kBoolean, out, [&](Row at) { return is_added(datoms.stamp[at]); });
    }
  }

  void copy_values(const Column& values, Vector& out) const {
    const auto words = values.words();
    const std::optional<ValueType> type = simple_type(values);
    if (!type) {
      for (const Row at : RowList(at_.data(), pairs_)) out.push_back(query_value(values[at]));
    } else if (is_text(*type)) {
      WordMemo memo;
      copy_words(*type, out, [&](Row at) {
        return memo.get(words[at], [&] { return out.keep(values.text(words[at])); });
      });
    } else {
      copy_words(*type, out, [&](Row at) { return words[at]; });
    }
  }

  Status flush() {
    VARVE_TRY(emit(*in_, parents_, outputs_));
    parents_.clear();
    return {};
  }

  const Pattern& pattern_ = *clause().as<Pattern>();
  const VarSet known_ = known_places(clause(), step().bound);
  Cursors cursors_{*pattern_.db};
  const Batch* in_ = nullptr;

  // The first `pairs_` of these pair a row of the batch with one of the slice.
  std::vector<Row> from_;
  std::vector<Row> at_;
  std::size_t pairs_ = 0;

  std::vector<std::uint8_t> matched_;  // by row, where the step only filters
  std::vector<Row> parents_;
  std::vector<Vector> outputs_ = std::vector<Vector>(step().outputs.size());
};

}  // namespace

std::unique_ptr<Operator> make_pattern_scan(Wiring wiring) {
  return std::make_unique<PatternScan>(std::move(wiring));
}

}  // namespace varve::query
