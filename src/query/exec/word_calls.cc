#include "query/exec/word_calls.h"

#include <algorithm>
#include <functional>

#include "model/fixed_decimal.h"

namespace varve::query {
namespace {

// An argument: a column of words, or a constant. Its type is nil if it is neither.
class WordOperand {
 public:
  WordOperand(const Term& term, const Batch& in) {
    if (term.is_variable()) {
      take(*in.columns[term.var]);
    } else if (term.value.type() == ValueType::kBigdec) {
      const std::string_view text = term.value.view().text();
      scale_ = fixed_scale(text);
      constant_ = scale_ <= kMaxFixedScale ? read_fixed(text, scale_) : kNotFixed;
      if (constant_ != kNotFixed) type_ = ValueType::kBigdec;
    } else if (!is_text(term.value.type())) {
      type_ = term.value.type();
      constant_ = term.value.view().word();
    }
  }
  explicit WordOperand(const Vector& column) { take(column); }
  WordOperand(const WordOperand&) = delete;
  WordOperand& operator=(const WordOperand&) = delete;
  ~WordOperand() = default;

  [[nodiscard]] ValueType type() const { return type_; }
  [[nodiscard]] int scale() const { return scale_; }
  [[nodiscard]] bool is_exact() const {
    return type_ == ValueType::kLong || type_ == ValueType::kBigdec;
  }
  // Gives a row's word. Loops keep it in registers.
  [[nodiscard]] auto reader() const {
    return [words = words_.data(), step = words_.size() > 1 ? SIZE_MAX : 0](std::size_t row) {
      return words[row & step];
    };
  }

  // These two fail if a number would change.
  bool rescale(int scale) {
    if (scale == scale_) return true;
    const std::int64_t factor = kFixedPowers[scale - std::exchange(scale_, scale)];
    return convert([=](std::int64_t& n) { return !__builtin_mul_overflow(n, factor, &n); });
  }
  bool make_double() {
    constexpr std::int64_t kExact = std::int64_t{1} << 53;
    if (type_ != ValueType::kLong) return type_ == ValueType::kDouble;
    type_ = ValueType::kDouble;
    return convert([](std::int64_t& n) {
      const bool exact = -kExact <= n && n <= kExact;
      n = double_to_word(static_cast<double>(n));
      return exact;
    });
  }

 private:
  void take(const Vector& column) {
    if (!column.plain() && !column.fixed()) return;
    type_ = column.type(0);
    scale_ = column.fixed() ? column.scale() : 0;
    words_ = column.words();
  }
  template <typename Change>
  bool convert(const Change& change) {
    changed_.assign(words_.begin(), words_.end());
    words_ = changed_;
    return std::ranges::all_of(changed_, change);
  }

  ValueType type_ = ValueType::kNil;
  int scale_ = 0;
  std::int64_t constant_ = 0;
  std::span<const std::int64_t> words_{&constant_, 1};
  std::vector<std::int64_t> changed_;
};

bool has_double(const WordOperand& a, const WordOperand& b) {
  return a.type() == ValueType::kDouble || b.type() == ValueType::kDouble;
}

// Makes their words mean the same.
bool align_operands(WordOperand& a, WordOperand& b) {
  if (has_double(a, b)) return a.make_double() && b.make_double();
  if (!a.is_exact() || !b.is_exact()) return a.type() == b.type() && a.type() != ValueType::kNil;
  const int scale = std::max(a.scale(), b.scale());
  return a.rescale(scale) && b.rescale(scale);
}

// Narrows `kept`, or fills it if it is the `first` test.
template <typename Test>
void keep_rows_if(std::vector<Row>& kept, bool first, const Test& test) {
  std::size_t count = 0;
  Row* rows = kept.data();
  for (std::size_t i = 0, size = kept.size(); i < size; ++i) {
    const Row row = first ? static_cast<Row>(i) : rows[i];
    rows[count] = row;
    count += test(row);
  }
  kept.resize(count);
}

void keep_in_order(const WordOperand& a, const WordOperand& b, Comparison holds, bool first,
                   std::vector<Row>& kept) {
  // NaN satisfies only `!=`.
  const bool unordered = holds.less && holds.greater;
  const unsigned outcomes =
      int{unordered} | int{holds.less} << 1 | int{holds.equal} << 2 | int{holds.greater} << 3;
  const auto left = a.reader();
  const auto right = b.reader();
  if (a.type() == ValueType::kDouble) {
    keep_rows_if(kept, first, [=](Row row) {
      const double x = word_to_double(left(row));
      const double y = word_to_double(right(row));
      return outcomes >> (int{x <= y} + 2 * int{x >= y} + int{x > y} - int{x == y}) & 1;
    });
  } else {
    keep_rows_if(kept, first, [=](Row row) {
      return outcomes >> (1 + int{left(row) >= right(row)} + int{left(row) > right(row)}) & 1;
    });
  }
}

// `operation(x, y, &result)` says whether it overflowed, and so does this.
template <typename Operation>
bool combine_words(const WordOperand& a, const WordOperand& b, std::span<std::int64_t> out,
                   const Operation& operation) {
  const auto left = a.reader();
  const auto right = b.reader();
  for (std::size_t row = 0; row < out.size(); ++row) {
    std::int64_t result = 0;
    if (operation(left(row), right(row), &result)) [[unlikely]]
      return true;
    out[row] = result;
  }
  return false;
}

template <typename Operation>
bool double_operation(std::int64_t x, std::int64_t y, std::int64_t* result) {
  *result = double_to_word(Operation()(word_to_double(x), word_to_double(y)));
  return false;
}

template <typename OnDoubles, typename OnExact>
std::optional<Vector> calculate_pair(WordOperand& a, WordOperand& b, std::size_t rows,
                                     const OnExact& on_exact) {
  constexpr bool kMultiplies = std::is_same_v<OnDoubles, std::multiplies<>>;
  Vector out;
  if (has_double(a, b)) {
    if (!align_operands(a, b)) return std::nullopt;
    combine_words(a, b, out.extend(ValueType::kDouble, rows),
                  [](auto... words) { return double_operation<OnDoubles>(words...); });
    return out;
  }
  if (!a.is_exact() || !b.is_exact() || (!kMultiplies && !align_operands(a, b))) {
    return std::nullopt;
  }
  const int scale = kMultiplies ? a.scale() + b.scale() : a.scale();
  if (scale > kMaxFixedScale) return std::nullopt;
  const bool longs = a.type() == ValueType::kLong && b.type() == ValueType::kLong;
  const auto words = longs ? out.extend(ValueType::kLong, rows) : out.extend_fixed(scale, rows);
  if (combine_words(a, b, words, on_exact)) return std::nullopt;
  return out;
}

std::optional<Vector> calculate_pair(char sign, WordOperand& a, WordOperand& b, std::size_t rows) {
  if (sign == '+') {
    return calculate_pair<std::plus<>>(
        a, b, rows, [](auto x, auto y, auto* sum) { return __builtin_add_overflow(x, y, sum); });
  }
  if (sign == '-') {
    return calculate_pair<std::minus<>>(
        a, b, rows, [](auto x, auto y, auto* rest) { return __builtin_sub_overflow(x, y, rest); });
  }
  return calculate_pair<std::multiplies<>>(a, b, rows, [](auto x, auto y, auto* product) {
    return __builtin_mul_overflow(x, y, product);
  });
}

}  // namespace

std::optional<std::vector<Row>> compare_by_words(const Call& call, const Batch& in) {
  const std::optional<Comparison>& holds = call.function->comparison;
  if (!holds || call.args.size() < 2) return std::nullopt;
  // `!=` asks for some pair that differs, and the others that all pairs hold.
  if (holds->less && holds->greater && call.args.size() > 2) return std::nullopt;
  std::vector<Row> kept;
  for (std::size_t i = 1; i < call.args.size(); ++i) {
    WordOperand a(call.args[i - 1], in);
    WordOperand b(call.args[i], in);
    if (!align_operands(a, b)) return std::nullopt;
    if (i == 1) kept.resize(in.rows);
    keep_in_order(a, b, *holds, i == 1, kept);
  }
  return kept;
}

std::optional<Vector> calculate_by_words(const Call& call, const Batch& in) {
  const std::string_view name = call.function->name;
  if (name != "+" && name != "-" && name != "*") return std::nullopt;
  std::optional<Vector> result;
  for (std::size_t i = 1; i < call.args.size(); ++i) {
    WordOperand a = result ? WordOperand(*result) : WordOperand(call.args[0], in);
    WordOperand b(call.args[i], in);
    result = calculate_pair(name[0], a, b, in.rows);
    if (!result) break;
  }
  return result;
}

}  // namespace varve::query
