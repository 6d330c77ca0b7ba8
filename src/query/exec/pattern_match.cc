#include "query/exec/pattern_match.h"

#include "query/exec/leaf_values.h"

namespace varve::query {
namespace {

bool is_same(ValueView stored, ValueView value) {
  if (stored.type() == ValueType::kRef) return id_value(stored.as_ref()) == value;
  if (stored.type() == ValueType::kTuple) return query_value(stored).view() == value;
  return stored == value;
}

std::int64_t tx_word(Stamp stamp) { return static_cast<std::int64_t>(tx_entity(t_of(stamp))); }

}  // namespace

Status PatternMatch::push(const Batch& in) {
  if (pattern_.impossible) return {};
  in_ = &in;
  if (only_filters()) matched_.assign(in.rows, 0);
  VARVE_TRY(pair_rows());
  if (only_filters()) {
    parents_.resize(in.rows);
    std::size_t count = 0;
    Row* kept = parents_.data();
    Row row = 0;
    for (const std::uint8_t matched : matched_) {
      kept[count] = row++;
      count += matched;
    }
    parents_.resize(count);
  }
  return flush();
}

void PatternMatch::check_values(const Column& values) {
  const Term& term = clause().terms[kV];
  const ValueView constant = term.value;
  const auto words = values.words();
  if (!term.is_constant() || simple_type(values) != constant.type()) {
    keep_pairs([&](Row row, Row at) { return is_same(values[at], known(kV, row)); });
  } else if (is_text(constant.type())) {
    TextMemo memo;
    keep_pairs([&](Row, Row at) {
      return memo.get(words[at], [&] { return values.text(words[at]) == constant.text(); }) != 0;
    });
  } else {
    keep_pairs([&](Row, Row at) { return words[at] == constant.word(); });
  }
}

Status PatternMatch::take(const Datoms& datoms, bool check_value) {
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
  if (pairs_ == 0) return {};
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

void PatternMatch::copy_place(const Datoms& datoms, std::size_t place, Vector& out) const {
  const auto copy_words = [&](ValueType type, const auto& word) {
    std::transform(at_.data(), at_.data() + pairs_, out.extend(type, pairs_).begin(),
                   [&](Row at) { return static_cast<std::int64_t>(word(at)); });
  };
  if (place == kE) {
    copy_words(ValueType::kLong, [&](Row at) { return datoms.e[at]; });
  } else if (place == kA) {
    copy_words(ValueType::kLong, [&](Row at) { return datoms.a[at]; });
  } else if (place == kV) {
    append_values(datoms.v, {at_.data(), pairs_}, out);
  } else if (place == kTx) {
    copy_words(ValueType::kLong, [&](Row at) { return tx_word(datoms.stamp[at]); });
  } else {
    copy_words(ValueType::kBoolean, [&](Row at) { return is_added(datoms.stamp[at]); });
  }
}

Status PatternMatch::flush() {
  VARVE_TRY(emit(*in_, parents_, outputs_));
  parents_.clear();
  return {};
}

}  // namespace varve::query
