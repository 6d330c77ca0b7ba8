#include "query/exec/leaf_values.h"

#include <algorithm>

#include "model/fixed_decimal.h"
#include "query/data/stored.h"

namespace varve::query {
namespace {

// Fills `out` with what `convert(std::string_view)` makes of the rows' texts.
template <typename Convert>
void convert_texts(const Column& values, RowList rows, bool memoize, std::span<std::int64_t> out,
                   const Convert& convert) {
  const std::int64_t* words = values.words().data();
  const auto converted = [&](Row row) { return convert(values.text(words[row])); };
  if (!memoize) {
    std::ranges::transform(rows, out.begin(), converted);
    return;
  }
  TextMemo memo;
  std::ranges::transform(rows, out.begin(), [&](Row row) {
    return memo.get(words[row], [&] { return converted(row); });
  });
}

// Leaves `out` as it was unless all are short, and of its scale.
bool append_fixed(const Column& values, RowList rows, Vector& out) {
  const std::size_t size = out.size();
  if (size > 0 && !out.fixed()) return false;
  const int scale = size > 0 ? out.scale() : fixed_scale(values[rows[0]].text());
  if (scale > kMaxFixedScale) return false;
  const bool few_texts = values.text_bytes() < values.size() / 2;
  bool all_read = true;
  convert_texts(values, rows, few_texts && rows.size() > 16, out.extend_fixed(scale, rows.size()),
                [&all_read, scale](std::string_view text) {
                  const std::int64_t word = read_fixed(text, scale);
                  if (word == kNotFixed) [[unlikely]]
                    all_read = false;
                  return word;
                });
  if (!all_read) out = out.slice(0, size);
  return all_read;
}

}  // namespace

void append_values(const Column& values, RowList rows, Vector& out) {
  if (rows.empty()) return;
  const std::optional<ValueType> type = simple_type(values);
  if (!type) {
    for (const Row row : rows) out.push_back(query_value(values[row]));
  } else if (!is_text(*type)) {
    std::ranges::transform(rows, out.extend(*type, rows.size()).begin(),
                           [words = values.words().data()](Row row) { return words[row]; });
  } else if (*type != ValueType::kBigdec || !append_fixed(values, rows, out)) {
    convert_texts(values, rows, rows.size() > 4, out.extend(*type, rows.size()),
                  [&](std::string_view text) { return out.keep(text); });
  }
}

}  // namespace varve::query
