#include <cmath>

#include "model/fixed_decimal.h"
#include "query/functions/numbers.h"
#include "query/results/accumulator.h"

namespace varve::query {
namespace {

// Each kind of number has its own totals, so that the order of rows cannot cause an overflow. A
// kind takes no room until it is met.
class Adder final : public Accumulator {
 public:
  using Accumulator::Accumulator;

  Status add(const VectorPtr& values, RowList groups, std::size_t count) override {
    count_ = count;
    if (averages_) {
      VARVE_TRY(grow(counts_, count));
      for (const Row group : groups) ++counts_[group];
    }
    const std::int64_t* word = values->words().data();
    if (values->all_of(ValueType::kLong)) {
      VARVE_TRY(grow(longs_, count));
      for (const Row group : groups) longs_[group] += *word++;
    } else if (values->fixed() && adopt_scale(values->scale())) {
      VARVE_TRY(grow(fixed_, count));
      Fixed* totals = fixed_.data();
      for (const Row group : groups) totals[group].add(*word++);
    } else {
      for (std::size_t row = 0; row < groups.size(); ++row) {
        VARVE_TRY(add_value((*values)[row], groups[row]));
      }
    }
    return {};
  }

  Status absorb(const Accumulator& other, RowList groups, std::size_t count) override {
    const auto& part = static_cast<const Adder&>(other);
    count_ = count;
    VARVE_TRY(add_each(counts_, part.counts_, groups, [](auto& sum, auto n) { sum += n; }));
    VARVE_TRY(add_each(longs_, part.longs_, groups, [](auto& sum, auto n) { sum += n; }));
    VARVE_TRY(add_each(reals_, part.reals_, groups, [](Real& total, const Real& more) {
      if (more.any) total.add(more.sum);
      total.lost += more.lost;
    }));
    for (Row group = 0; group < part.fixed_.size(); ++group) {
      const Fixed& more = part.fixed_[group];
      if (!more.any) continue;
      if (adopt_scale(part.scale_)) {
        VARVE_TRY(grow(fixed_, count));
        fixed_[groups[group]].add(more.sum);
      } else {
        VARVE_TRY(add_value(fixed_value(more.sum, part.scale_), groups[group]));
      }
    }
    for (Row group = 0; group < part.bigs_.size(); ++group) {
      VARVE_TRY(add_big(part.bigs_[group], groups[group]));
    }
    for (Row group = 0; group < part.strays_.size(); ++group) {
      if (part.strays_[group]) VARVE_TRY(add_value(*part.strays_[group], groups[group]));
    }
    return {};
  }

  Result<Value> result(Row group) override {
    if (group < strays_.size() && strays_[group]) {
      return wrong_argument(*strays_[group], "a number");
    }
    const __int128 longs = total_of(longs_, group);
    const Fixed fixed = total_of(fixed_, group);
    const Real real = total_of(reals_, group);
    const bool exact = !averages_ && !real.any;
    if (exact && (longs < INT64_MIN || longs > INT64_MAX)) {
      return fail(Code::kInvalid, "the sum does not fit a long", {}, "use bigint or double");
    }
    if (exact && bigs_.empty()) {
      if (!fixed.any) return long_value(static_cast<std::int64_t>(longs));
      if (longs == 0) return fixed_value(fixed.sum, scale_);
    }
    Big big = total_of(bigs_, group);
    if (fixed.any) VARVE_TRY(big.add(Big::of(fixed_value(fixed.sum, scale_))));
    if (!exact) {
      const long double sum = real.value() + static_cast<long double>(longs) +
                              (big.type != ValueType::kNil ? big.sum.to_double() : 0.0);
      return Value(ValueView::real(static_cast<double>(averages_ ? sum / counts_[group] : sum)));
    }
    if (big.type == ValueType::kNil) return long_value(static_cast<std::int64_t>(longs));
    VARVE_TRY(big.add({Decimal(static_cast<std::int64_t>(longs))}));
    return big.type == ValueType::kBigint ? big.sum.to_bigint() : big.sum.to_bigdec();
  }

 private:
  // Of the bigdecs that have scale_.
  struct Fixed {
    __int128 sum = 0;
    bool any = false;

    void add(__int128 n) {
      sum += n;
      any = true;
    }
  };
  // It keeps what rounding loses, so that the order of rows hardly ever shows.
  struct Real {
    long double sum = 0;
    long double lost = 0;
    bool any = false;

    void add(long double x) {
      const long double before = std::exchange(sum, sum + x);
      const long double taken = sum - before;
      lost += (before - (sum - taken)) + (x - taken);
      any = true;
    }
    [[nodiscard]] long double value() const { return std::isfinite(sum) ? sum + lost : sum; }
  };
  struct Big {
    Decimal sum;
    ValueType type = ValueType::kNil;

    static Big of(ValueView value) { return {Decimal::of(value), value.type()}; }
    Status add(const Big& more) {
      VARVE_ASSIGN(sum, sum.plus(more.sum));
      type = std::max(type, more.type);
      return {};
    }
  };

  template <typename Total>
  static Total total_of(const std::vector<Total>& totals, Row group) {
    return group < totals.size() ? totals[group] : Total();
  }

  template <typename Total, typename Add>
  Status add_each(std::vector<Total>& totals, const std::vector<Total>& more, RowList groups,
                  const Add& add) {
    if (more.empty()) return {};
    VARVE_TRY(grow(totals, count_));
    for (Row group = 0; group < more.size(); ++group) add(totals[groups[group]], more[group]);
    return {};
  }

  template <typename Total>
  Status reach(std::vector<Total>& totals) {
    return totals.size() < count_ ? grow(totals, count_) : Status();
  }

  bool adopt_scale(int scale) {
    if (fixed_.empty() && scale <= kMaxFixedScale) scale_ = scale;
    return scale_ == scale;
  }

  Status add_value(ValueView value, Row group) {
    if (value.type() == ValueType::kLong) {
      VARVE_TRY(reach(longs_));
      longs_[group] += value.word();
    } else if (value.type() == ValueType::kDouble) {
      VARVE_TRY(reach(reals_));
      reals_[group].add(value.as_double());
    } else if (is_big_number(value.type())) {
      const bool fits =
          value.type() == ValueType::kBigdec && adopt_scale(fixed_scale(value.text()));
      const std::int64_t word = fits ? read_fixed(value.text(), scale_) : kNotFixed;
      if (word == kNotFixed) return add_big(Big::of(value), group);
      VARVE_TRY(reach(fixed_));
      fixed_[group].add(word);
    } else {
      VARVE_TRY(reach(strays_));
      std::optional<Value>& least = strays_[group];
      if (!least || sorts_before(value, *least)) return replace(least, value);
    }
    return {};
  }

  Status add_big(const Big& more, Row group) {
    VARVE_TRY(reach(bigs_));
    return bigs_[group].add(more);
  }

  const bool averages_ = element().aggregate == Aggregate::kAvg;
  std::size_t count_ = 0;  // of groups
  int scale_ = 0;
  std::vector<std::int64_t> counts_;
  std::vector<__int128> longs_;
  std::vector<Fixed> fixed_;
  std::vector<Real> reals_;
  std::vector<Big> bigs_;
  std::vector<std::optional<Value>> strays_;  // the least value that is not a number
};

}  // namespace

std::unique_ptr<Accumulator> make_adder(const FindElement& element, Budget& budget) {
  return std::make_unique<Adder>(element, budget);
}

}  // namespace varve::query
