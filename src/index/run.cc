#include "index/run.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "index/order.h"
#include "index/tree_reader.h"

namespace varve::index {
namespace {

// A row's columns, with the slack of partly filled leaves.
constexpr std::size_t kRowBytes = 44;

// A tree in memory with the rows of one of AEVT, in the order of AVET.
Result<Tree> sorted_by_value(const Tree& aevt, const blob::Blobs& blobs, AttrId a) {
  Tree avet;
  const Bounds all = Bounds::of(Range::attribute(a));
  TreeReader reader(aevt, blobs, 0, UINT64_MAX, blob::Caching::kBypass);
  VARVE_ASSIGN(LeafRows rows, reader.seek(all));
  while (!rows.empty()) {
    const Node& leaf = *rows.leaf;
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      avet.insert(Order::kAvet, leaf.rows[row],
                  leaf.until.empty() ? std::nullopt : std::optional(leaf.until[row]));
    }
    VARVE_ASSIGN(rows, reader.next());
  }
  return avet;
}

Result<Trees> sorted_by_value(const Trees& aevt, const blob::Blobs& blobs, AttrId a) {
  Trees avet;
  for (Tree Trees::* tree : {&Trees::live, &Trees::ended, &Trees::tombstones}) {
    VARVE_ASSIGN(avet.*tree, sorted_by_value(aevt.*tree, blobs, a));
  }
  return avet;
}

}  // namespace

// Shared by the copies of a run that hold the same datoms.
struct Run::Derived {
  std::mutex mutex;
  std::map<AttrId, Trees> avet;
  std::atomic<bool> any = false;
};

void Trees::record(Order order, const Datom& datom) {
  if (datom.added) return live.insert(order, datom);
  const std::optional<T> asserted = live.erase(order, {datom.e, datom.a, datom.v});
  if (!asserted) return tombstones.insert(order, datom);
  ended.insert(order, {datom.e, datom.a, datom.v, *asserted, true}, datom.t);
}

std::shared_ptr<Run::Derived> Run::no_derived_trees() { return std::make_shared<Derived>(); }

Run::Run(Contents contents, blob::Blobs blobs, blob::BlockRef manifest)
    : contents_(std::move(contents)),
      last_(contents_.last),
      blobs_(std::move(blobs)),
      manifest_(manifest) {}

Run::Sizes Run::sizes() const {
  Sizes sizes;
  for (const Entry& entry : contents_.attributes) {
    sizes.live += entry.trees->aevt.live.size();
    sizes.ended += entry.trees->aevt.ended.size();
    sizes.tombstones += entry.trees->aevt.tombstones.size();
  }
  return sizes;
}

bool Run::lacks_index(const Schema& schema) const {
  return derived_->any || std::ranges::any_of(contents_.attributes, [&](const Entry& entry) {
           return !entry.trees->has_avet && schema.in_avet(entry.a);
         });
}

Result<const Trees*> Run::trees(Order order, AttrId a) const {
  if (!is_per_attribute(order)) return order == Order::kEavt ? &contents_.eavt : &contents_.vaet;
  const auto entry = std::ranges::lower_bound(contents_.attributes, a, {}, &Entry::a);
  if (entry == contents_.attributes.end() || entry->a != a) return nullptr;
  if (order == Order::kAevt) return &entry->trees->aevt;
  if (entry->trees->has_avet) return &entry->trees->avet;

  const std::lock_guard lock(derived_->mutex);
  if (!derived_->avet.contains(a)) {
    VARVE_ASSIGN(derived_->avet[a], sorted_by_value(entry->trees->aevt, blobs_, a));
    derived_->any = true;
  }
  return &derived_->avet[a];
}

RunPtr Run::capped(T last) const {
  VARVE_CHECK(first() <= last && last <= last_);
  auto run = std::make_shared<Run>(*this);
  run->last_ = last;
  return run;
}

void Run::apply(const Transaction& transaction, const Schema& schema) {
  // Another copy may go on with another transaction of this t, as after a failed append.
  derived_ = no_derived_trees();
  const Datoms& datoms = transaction.datoms;
  if (std::ranges::any_of(datoms.a, defines_schema)) add_missing_indexes(schema);
  for (std::size_t row = 0; row < datoms.size(); ++row) {
    const Datom datom = datoms[row];
    const std::size_t text = datom.v.text_size();
    longest_text_ = std::max(longest_text_, text);
    const auto record = [&](Trees& trees, Order order) {
      trees.record(order, datom);
      memory_ += kRowBytes + text;
    };
    AttributeTrees& own = edit(datom.a, schema);
    record(own.aevt, Order::kAevt);
    if (own.has_avet) record(own.avet, Order::kAvet);
    if (is_hidden(datom.a)) continue;
    record(contents_.eavt, Order::kEavt);
    if (datom.v.type() == ValueType::kRef) record(contents_.vaet, Order::kVaet);
  }
  contents_.last = last_ = transaction.t;
}

AttributeTrees& Run::edit(AttrId a, const Schema& schema) {
  auto entry = std::ranges::lower_bound(contents_.attributes, a, {}, &Entry::a);
  if (entry == contents_.attributes.end() || entry->a != a) {
    entry =
        contents_.attributes.insert(entry, {a, Cow(AttributeTrees{.has_avet = schema.in_avet(a)})});
  }
  return entry->trees.edit();
}

void Run::add_missing_indexes(const Schema& schema) {
  for (Entry& entry : contents_.attributes) {
    if (entry.trees->has_avet || !schema.in_avet(entry.a)) continue;
    AttributeTrees& trees = entry.trees.edit();
    trees.avet = sorted_by_value(trees.aevt, blobs_, entry.a).value();  // in memory: cannot fail
    trees.has_avet = true;
    memory_ += kRowBytes * (trees.avet.live.size() + trees.avet.ended.size());
  }
}

}  // namespace varve::index
