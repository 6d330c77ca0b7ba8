#include "index/indexes.h"

#include <algorithm>

#include "index/merge.h"
#include "index/order.h"
#include "index/run.h"
#include "index/sorted_run.h"

namespace varve::index {
namespace {

using Runs = std::vector<RunPtr>;

// A transaction of this size is sorted into a run of its own, which is quicker than inserting it.
constexpr std::size_t kSortedDatoms = 16'384;

// What one run adds to a scan; negative if it mostly retracts.
Result<double> estimate_in(const Run& run, const Bounds& bounds, const View& view) {
  if (run.first() > view.last || run.last() < view.first) return 0;
  VARVE_ASSIGN(const Trees* trees, run.trees(bounds.range.order, bounds.range.from.a));
  if (trees == nullptr) return 0;
  const auto count = [&](const Tree& tree) -> Result<double> {
    VARVE_ASSIGN(const std::uint64_t rows, count_rows(tree, run.blobs(), bounds));
    return static_cast<double>(rows);
  };
  VARVE_ASSIGN(const double live, count(trees->live));
  VARVE_ASSIGN(const double tombstones, count(trees->tombstones));
  const bool ends_inside = std::min(view.last, run.last()) < run.contents().last;
  if (!view.history && !ends_inside) return view.first == 0 ? live - tombstones : live;
  VARVE_ASSIGN(const double ended, count(trees->ended));
  // How many ended datoms were alive at one moment is not known without reading them.
  return view.history ? live + tombstones + 2 * ended : std::max(live, ended / 4);
}

}  // namespace

Indexes::Indexes() : runs_(std::make_shared<const Runs>()) {}
Indexes::Indexes(Runs runs)
    : runs_(std::make_shared<const Runs>(std::move(runs))),
      last_t_(runs_->empty() ? 0 : runs_->back()->last()) {}
Indexes::Indexes(const Indexes& other) = default;
Indexes::Indexes(Indexes&& other) noexcept = default;
Indexes& Indexes::operator=(const Indexes& other) = default;
Indexes& Indexes::operator=(Indexes&& other) noexcept = default;
Indexes::~Indexes() = default;

Cursor Indexes::scan(const Range& range, const View& view, const Schema& schema) const {
  std::vector<AttrId> hidden;
  if (view.history) {
    for (const Attribute& attribute : schema.attributes()) {
      const bool in_range = !is_per_attribute(range.order) || attribute.id == range.from.a;
      if (attribute.no_history && in_range) hidden.push_back(attribute.id);
    }
  }
  return Cursor(std::make_unique<Cursor::Merge>(range, view, std::move(hidden),
                                                Cursor::Merge::Holds{runs_, memtable_}));
}

Cursor Indexes::scan_all(const Range& range, const View& view) const {
  return Cursor(std::make_unique<Cursor::Merge>(range, view, std::vector<AttrId>(),
                                                Cursor::Merge::Holds{runs_, memtable_}));
}

Result<std::uint64_t> Indexes::estimate(const Range& range, const View& view) const {
  const Bounds bounds = Bounds::of(range);
  double total = 0;
  for (const Run* run : all_runs()) {
    VARVE_ASSIGN(const double part, estimate_in(*run, bounds, view));
    total += part;
  }
  return static_cast<std::uint64_t>(std::max(total, 0.0));
}

Result<std::vector<Datoms>> Indexes::sample(AttrId a, std::size_t windows, std::size_t rows) const {
  std::vector<std::pair<const Tree*, const Run*>> trees;
  std::uint64_t total = 0;
  for (const Run* run : all_runs()) {
    VARVE_ASSIGN(const Trees* found, run->trees(Order::kAevt, a));
    if (found == nullptr) continue;
    trees.emplace_back(&found->live, run);
    total += found->live.size();
  }
  const std::uint64_t stride = std::max<std::uint64_t>(total / windows, rows);
  std::vector<Datoms> taken;
  std::uint64_t rank = 0;
  for (const auto& [tree, run] : trees) {
    for (; rank < tree->size(); rank += stride) {
      VARVE_TRY(copy_rows(*tree, run->blobs(), rank, rows, taken.emplace_back()));
    }
    rank -= tree->size();
  }
  return taken;
}

void Indexes::apply(const Transaction& transaction, const Schema& schema) {
  VARVE_CHECK(transaction.t == (memtable_ || !runs_->empty() ? last_t_ + 1 : 0));
  last_t_ = transaction.t;
  if (transaction.datoms.size() >= kSortedDatoms) {
    freeze();
    return add_run(sorted_run(transaction, schema));
  }
  if (!memtable_) memtable_ = Cow(Run(transaction.t));
  memtable_.edit().apply(transaction, schema);
}

const Run* Indexes::memtable() const { return memtable_ ? &*memtable_ : nullptr; }

void Indexes::freeze() {
  if (memtable_) add_run(std::make_shared<const Run>(*std::exchange(memtable_, {})));
}

void Indexes::add_run(RunPtr run) {
  Runs runs = *runs_;
  runs.push_back(std::move(run));
  runs_ = std::make_shared<const Runs>(std::move(runs));
}

void Indexes::replace(const RunPtr& run) {
  Runs runs = *runs_;
  const auto begin = std::ranges::find(runs, run->first(), &Run::first);
  const auto last = std::ranges::find(runs, run->last(), &Run::last);
  VARVE_CHECK(begin <= last && last != runs.end());
  *runs.erase(begin, last) = run;
  runs_ = std::make_shared<const Runs>(std::move(runs));
}

std::vector<const Run*> Indexes::all_runs() const {
  std::vector<const Run*> all;
  all.reserve(runs_->size() + 1);
  for (const RunPtr& run : *runs_) all.push_back(run.get());
  if (memtable_) all.push_back(&*memtable_);
  return all;
}

}  // namespace varve::index
