#include "index/leaf_version.h"

#include <algorithm>

namespace varve::index {
namespace {

std::vector<std::uint32_t> rows_shown(const Node& leaf, T t) {
  const std::vector<Stamp>& stamps = leaf.rows.stamp;
  const bool endless = leaf.until.empty();
  std::vector<std::uint32_t> rows(stamps.size());
  std::size_t count = 0;
  // Without branches, since which version of a fact passes cannot be predicted.
  for (std::uint32_t row = 0; row < stamps.size(); ++row) {
    rows[count] = row;
    const T until = endless ? UINT64_MAX : leaf.until[row];
    const T from = t_of(stamps[row]);
    count += t - from < until - from ? 1 : 0;
  }
  return {rows.data(), rows.data() + count};
}

// Keeps repeated texts as one, which lets the executor compare and copy each only once.
Column with_same_heap(const Column& values, std::span<const std::uint32_t> rows) {
  std::vector<std::int64_t> words(rows.size());
  std::ranges::transform(rows, words.begin(), [&](auto row) { return values.words()[row]; });
  const std::string_view heap = values.text(Column::text_word(0, values.text_bytes()));
  return {values.type(0), {}, std::move(words), std::string(heap)};
}

}  // namespace

LeafVersion::LeafVersion(const Node& leaf, T t) : origins_(rows_shown(leaf, t)) {
  rows_.append(leaf.rows, origins_);
  const Column& values = leaf.rows.v;
  if (values.uniform() && rows_.v.text_bytes() > values.text_bytes()) {
    rows_.v = with_same_heap(values, origins_);
  }
}

Slice LeafVersion::part(std::size_t begin, std::size_t end) const {
  const auto place = [this](std::size_t row) -> std::size_t {
    if (origins_.empty() || row <= origins_.front()) return 0;
    if (row > origins_.back()) return origins_.size();
    return std::ranges::lower_bound(origins_, row) - origins_.begin();
  };
  return {&rows_, place(begin), place(end)};
}

std::size_t LeafVersion::memory() const {
  return rows_.memory() + origins_.capacity() * sizeof(std::uint32_t);
}

}  // namespace varve::index
