#include "index/sorted_run.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>

#include "index/order.h"

namespace varve::index {
namespace {

using RowNumbers = std::vector<std::uint32_t>;

[[gnu::noinline]] bool has_less_value(const Datoms& datoms, std::uint32_t x, std::uint32_t y) {
  return datoms.v[x] < datoms.v[y];
}

// A transaction mostly comes in this order already, but for its own datoms at the end.
RowNumbers in_entity_order(const Datoms& datoms) {
  RowNumbers rows(datoms.size());
  std::iota(rows.begin(), rows.end(), 0);
  const auto before = [&](std::uint32_t x, std::uint32_t y) {
    if (datoms.e[x] != datoms.e[y]) return datoms.e[x] < datoms.e[y];
    return datoms.a[x] != datoms.a[y] ? datoms.a[x] < datoms.a[y] : has_less_value(datoms, x, y);
  };
  const auto rest = std::ranges::is_sorted_until(rows, before);
  std::sort(rest, rows.end(), before);
  std::ranges::inplace_merge(rows, rest, before);
  return rows;
}

class Sorter {
 public:
  explicit Sorter(const Transaction& transaction)
      : datoms_(transaction.datoms),
        contents_{transaction.t, transaction.t},
        retracts_(!std::ranges::all_of(datoms_.stamp, is_added)) {}

  RunPtr sort(const Schema& schema) {
    RowNumbers rows = in_entity_order(datoms_);
    RowNumbers refs;
    for (auto& [a, own] : by_attribute(rows)) {
      AttributeTrees trees = {.aevt = trees_of(Order::kAevt, own), .has_avet = schema.in_avet(a)};
      const auto is_ref = [this](std::uint32_t row) {
        return datoms_.v.type(row) == ValueType::kRef;
      };
      if (!is_hidden(a)) std::ranges::copy_if(own, std::back_inserter(refs), is_ref);
      if (trees.has_avet) {
        sort_rows_by_value(datoms_.v, own);
        trees.avet = trees_of(Order::kAvet, own);
      }
      contents_.attributes.push_back({a, Cow(std::move(trees))});
    }
    sort_rows_by_value(datoms_.v, refs);
    contents_.vaet = trees_of(Order::kVaet, refs);
    std::erase_if(rows, [this](std::uint32_t row) { return is_hidden(datoms_.a[row]); });
    contents_.eavt = trees_of(Order::kEavt, rows);
    return std::make_shared<const Run>(std::move(contents_), memory_);
  }

 private:
  [[nodiscard]] std::vector<std::pair<AttrId, RowNumbers>> by_attribute(
      const RowNumbers& rows) const {
    absl::flat_hash_map<AttrId, RowNumbers> groups;
    for (const std::uint32_t row : rows) groups[datoms_.a[row]].push_back(row);
    std::vector<std::pair<AttrId, RowNumbers>> sorted(std::make_move_iterator(groups.begin()),
                                                      std::make_move_iterator(groups.end()));
    std::ranges::sort(sorted, {}, [](const auto& group) { return group.first; });
    return sorted;
  }

  Trees trees_of(Order order, const RowNumbers& rows) {
    if (!retracts_) return {.live = tree_of(order, rows)};
    RowNumbers added;
    RowNumbers retracted;
    for (const std::uint32_t row : rows)
      (is_added(datoms_.stamp[row]) ? added : retracted).push_back(row);
    return {.live = tree_of(order, added), .tombstones = tree_of(order, retracted)};
  }

  Tree tree_of(Order order, const RowNumbers& rows) {
    Tree tree = Tree::of_sorted(order, datoms_, rows);
    if (tree.empty()) return tree;
    for (const Child& leaf : tree.root.node->children) memory_ += leaf.node->memory();
    return tree;
  }

  const Datoms& datoms_;
  Run::Contents contents_;
  bool retracts_;
  std::size_t memory_ = 0;
};

}  // namespace

RunPtr sorted_run(const Transaction& transaction, const Schema& schema) {
  return Sorter(transaction).sort(schema);
}

}  // namespace varve::index
