#include <numeric>

#include "query/exec/pattern_match.h"

namespace varve::query {
namespace {

// Reads one range for each row.
class PatternScan final : public PatternMatch {
 public:
  using PatternMatch::PatternMatch;

 private:
  Status pair_rows() override {
    for (Row row = 0; row < in_->rows; ++row) VARVE_TRY(seek(row));
    return {};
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
    index::Range range = range_for(pattern_, attribute, e, v);
    if (in_->span) {
      range.from.e = in_->span->first;
      range.to.e = in_->span->last;
    }
    return read(range, row, v && !e && range.order == index::Order::kAevt);
  }

  Status read(const index::Range& range, Row row, bool check_value) {
    index::Cursor& cursor = cursors_.open(range);
    while (!only_filters() || !is_matched(row)) {
      VARVE_ASSIGN(const index::Slice slice, cursor.next());
      if (slice.empty()) break;
      for (std::size_t begin = slice.begin; begin < slice.end; begin += kBatchRows) {
        pairs_ = std::min(kBatchRows, slice.end - begin);
        make_room(pairs_);
        VARVE_TRY(budget().touch(pairs_));
        if (range.order != index::Order::kAvet && has_range_type(slice.rows->v)) {
          select_in_range(slice.rows->v, begin);
        } else {
          std::iota(at_.data(), at_.data() + pairs_, static_cast<Row>(begin));
        }
        std::fill_n(from_.begin(), pairs_, row);
        VARVE_TRY(take(*slice.rows, check_value));
      }
    }
    return budget().tick(1);
  }

  // Pairs those of the next `pairs_` datoms that lie in the pattern's range.
  void select_in_range(const Column& values, std::size_t begin) {
    const WordRange range = *word_range_;
    const std::int64_t* words = values.words().data();
    Row* kept = at_.data();
    for (std::size_t at = begin, end = begin + pairs_; at < end; ++at) {
      *kept = static_cast<Row>(at);
      kept += range.holds(words[at]) ? 1 : 0;
    }
    pairs_ = kept - at_.data();
  }
};

bool follows_refs_back(const Step& step) {
  const Attribute* attribute = step.clause->as<Pattern>()->attribute;
  const auto& terms = step.clause->terms;
  return attribute != nullptr && attribute->type == ValueType::kRef && !step.outputs.empty() &&
         terms[kV].is_in(step.bound) && !terms[kE].is_known(step.bound);
}

}  // namespace

std::unique_ptr<Operator> make_pattern_scan(Wiring wiring) {
  if (wiring.step.method == Method::kMerge) return make_entity_merge(std::move(wiring));
  if (follows_refs_back(wiring.step)) return make_target_merge(std::move(wiring));
  return std::make_unique<PatternScan>(std::move(wiring));
}

}  // namespace varve::query
