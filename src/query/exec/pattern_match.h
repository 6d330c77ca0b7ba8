#pragma once

#include <algorithm>
#include <optional>

#include "query/exec/pipeline.h"

namespace varve::query {

// What predicates leave of a pattern's values, where those are words. It may be too wide.
struct WordRange {
  std::uint64_t least = 0;
  std::uint64_t width = 0;

  static std::optional<WordRange> of(const Pattern& pattern) {
    if ((!pattern.low && !pattern.high) || is_text(pattern.attribute->type)) return std::nullopt;
    std::int64_t low = pattern.low ? pattern.low->value.view().word() : INT64_MIN;
    std::int64_t high = pattern.high ? pattern.high->value.view().word() : INT64_MAX;
    if (low < high && pattern.low && pattern.low->open) ++low;
    if (low < high && pattern.high && pattern.high->open) --high;
    const auto least = static_cast<std::uint64_t>(low);
    return WordRange{least, static_cast<std::uint64_t>(std::max(low, high)) - least};
  }
  [[nodiscard]] bool holds(std::int64_t word) const {
    return static_cast<std::uint64_t>(word) - least <= width;
  }
};

// Matches rows with datoms in three stages, a slice at a time: pair them by what the index
// orders, drop the pairs that differ elsewhere, and copy the outputs a column at a time. The first
// stage is the subclass's.
class PatternMatch : public Operator {
 public:
  using Operator::Operator;

  Status push(const Batch& in) final;

 protected:
  // Calls take() with all pairs for `in_`.
  virtual Status pair_rows() = 0;

  [[nodiscard]] bool only_filters() const { return outputs_.empty(); }
  [[nodiscard]] bool is_matched(Row row) const { return matched_[row] != 0; }
  [[nodiscard]] ValueView known(Place place, Row row) const {
    const Term& term = clause().terms[place];
    return term.is_constant() ? term.value.view() : (*in_->columns[term.var])[row];
  }

  [[nodiscard]] bool has_range_type(const Column& values) const {
    return word_range_ && values.uniform() && values.type(0) == pattern_.attribute->type;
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

  Status take(const Datoms& datoms, bool check_value);

  const Pattern& pattern_ = *clause().as<Pattern>();
  const VarSet known_ = known_places(clause(), step().bound);
  const std::optional<WordRange> word_range_ = WordRange::of(pattern_);
  Cursors cursors_{*pattern_.db};
  const Batch* in_ = nullptr;

  // The first `pairs_` of these pair a row of the batch with one of the slice.
  std::vector<Row> from_;
  std::vector<Row> at_;
  std::size_t pairs_ = 0;

 private:
  void check_values(const Column& values);
  void copy_place(const Datoms& datoms, std::size_t place, Vector& out) const;
  Status flush();

  std::vector<std::uint8_t> matched_;  // by row, where the step only filters
  std::vector<Row> parents_;
  std::vector<Vector> outputs_ = std::vector<Vector>(step().outputs.size());
};

// For rows that give the entity, and for those that give what a ref points to.
std::unique_ptr<Operator> make_entity_merge(Wiring wiring);
std::unique_ptr<Operator> make_target_merge(Wiring wiring);

}  // namespace varve::query
