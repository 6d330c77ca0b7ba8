#include "index/probe.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <tuple>

#include "index/order.h"
#include "index/packed_leaf.h"
#include "index/run.h"
#include "index/source.h"

namespace varve::index {
namespace {

constexpr std::size_t kMostRowsProbed = 256;
constexpr std::size_t kProbesBeforeKeeping = 8;
constexpr std::size_t kMostKeptByProbe = 16 * kMiB;

// The first part of a key, which is all that a probe compares. Some are numbers.
struct EntityLead {
  static constexpr bool kIsNumber = true;
  static std::int64_t number(const Key& key) { return static_cast<std::int64_t>(key.e); }
  static std::int64_t number(const Datoms& rows, std::size_t row) {
    return static_cast<std::int64_t>(rows.e[row]);
  }
  static auto place(const Datoms& rows, std::size_t row, const Key& key) {
    return rows.e[row] <=> key.e;
  }
};

struct WordLead {
  static constexpr bool kIsNumber = true;
  static std::int64_t number(const Key& key) { return key.v.word(); }
  static std::int64_t number(const Datoms& rows, std::size_t row) { return rows.v.words()[row]; }
  static auto place(const Datoms& rows, std::size_t row, const Key& key) {
    const ValueType type = rows.v.type(row);
    return type == key.v.type() ? number(rows, row) <=> key.v.word() : type <=> key.v.type();
  }
};

struct TextLead {
  static constexpr bool kIsNumber = false;
  static auto place(const Datoms& rows, std::size_t row, const Key& key) {
    return rows.v[row] <=> key.v;
  }
};

// The leads that a node starts at and ends before, where its parents tell.
struct LeadSpread {
  std::optional<std::int64_t> low;
  std::optional<std::int64_t> high;
};

// As bisect, for rows that `number` places about evenly. Each row that is looked at is likely a
// miss of the processor's cache, so it interpolates twice, and has `prefetch` ask for the rest of a
// row.
template <typename Number, typename Before, typename Prefetch>
[[gnu::always_inline]] inline std::size_t interpolate(std::size_t begin, std::size_t end,
                                                      std::int64_t wanted, const LeadSpread& spread,
                                                      const Number& number, const Before& before,
                                                      const Prefetch& prefetch) {
  constexpr std::size_t kFewRows = 16;
  if (end - begin <= kFewRows) return bisect(begin, end, before);
  const auto real = [](auto n) { return static_cast<double>(static_cast<std::int64_t>(n)); };
  const double low = real(spread.low ? *spread.low : number(begin));
  const double high = real(spread.high ? *spread.high : number(end - 1));
  const double slope = real(end) / std::max(high - low, 1.0);
  const auto moved = [&](std::size_t row, double from) {
    const double place = real(row) + (real(wanted) - from) * slope + 0.5;
    return static_cast<std::size_t>(
        static_cast<std::int64_t>(std::clamp(place, real(begin), real(end - 1))));
  };
  std::size_t guess = moved(0, low);
  prefetch(guess);
  if (number(guess) != wanted) guess = moved(guess, real(number(guess)));
  if (before(guess)) return gallop(guess + 1, end, before);
  return guess -
         gallop(0, guess - begin, [&](std::size_t back) { return !before(guess - 1 - back); });
}

// Among keys of one lead, this is the order of every index.
bool is_earlier_key(const Key& a, const Key& b) {
  return std::tie(a.e, a.a, a.v) < std::tie(b.e, b.a, b.v);
}

}  // namespace

// Spares the shared cache's lock, and its counts of references.
struct Probe::Kept {
  absl::flat_hash_map<std::pair<const blob::Blob*, std::uint32_t>, std::shared_ptr<const Node>>
      nodes;
  std::size_t bytes = 0;
};

// One read, through the runs from the oldest.
template <typename Lead>
class Probe::Search {
 public:
  Search(Probe& probe, Order order, const Key& key) : probe_(probe), order_(order), key_(key) {}

  Found run() {
    if (probe_.view_.history) return std::nullopt;
    probe_.begin();
    for (const RunPtr& run : probe_.indexes_.runs()) VARVE_TRY(add_run(*run));
    if (const Run* memtable = probe_.indexes_.memtable()) VARVE_TRY(add_run(*memtable));
    if (has_given_up()) return std::nullopt;
    return Keys(probe_.found_.data(), probe_.found_.size());
  }

 private:
  [[nodiscard]] bool has_given_up() const { return rows_ > kMostRowsProbed; }

  Status add_run(const Run& run) {
    view_ = {probe_.view_.first, std::min(probe_.view_.last, run.last())};
    if (run.first() > view_.last || run.last() < view_.first) return {};
    VARVE_ASSIGN(const Trees* trees, run.trees(order_, key_.a));
    if (trees == nullptr) return {};
    blobs_ = &run.blobs();
    if (!probe_.found_.empty() && may_hold(trees->tombstones, Role::kTombstones)) {
      VARVE_TRY(retract(trees->tombstones));
    }
    if (may_hold(trees->ended, Role::kEnded)) VARVE_TRY(add_tree(trees->ended, Role::kEnded));
    if (may_hold(trees->live, Role::kLive)) VARVE_TRY(add_tree(trees->live, Role::kLive));
    return {};
  }

  [[nodiscard]] bool may_hold(const Tree& tree, Role role) const {
    return tree.least <= lead_ && lead_ <= tree.greatest && Source::matters(tree, role, view_);
  }

  Status add_tree(const Tree& tree, Role role) {
    auto& found = probe_.found_;
    const std::size_t before = found.size();
    role_ = role;
    VARVE_TRY(add_subtree(tree.root, {}));
    if (before > 0 && found.size() > before) std::ranges::sort(found, is_earlier_key);
    return {};
  }

  Status retract(const Tree& tombstones) {
    auto& found = probe_.found_;
    const std::size_t before = found.size();
    role_ = Role::kTombstones;
    VARVE_TRY(add_subtree(tombstones.root, {}));
    Key* const gone = found.data() + before;
    const Key* const end = std::remove_if(found.data(), gone, [&](const Key& key) {
      return std::binary_search(gone, found.data() + found.size(), key, is_earlier_key);
    });
    found.resize(end - found.data());
    return {};
  }

  Status add_subtree(const Child& child, const LeadSpread& spread) {
    if (child.oldest > view_.last || child.newest < view_.first || has_given_up()) return {};
    const bool shows_all =
        role_ != Role::kEnded && child.oldest >= view_.first && child.newest <= view_.last;
    if (child.node) return add_node(*child.node, shows_all, spread);
    if (child.block.blob >= blobs_->size()) return blobs_->back()->malformed(child.block);
    const blob::Blob& file = *(*blobs_)[child.block.blob];
    // Scans share the leaves of AEVT, so those stay as they are.
    if constexpr (Lead::kIsNumber) {
      if (shows_all && order_ != Order::kAevt && child.count <= kLeafRows) {
        VARVE_ASSIGN(auto packed, load_packed(child, file));
        if (!packed->entries().empty()) {
          add_packed(*packed, spread);
          probe_.held_.push_back(std::move(packed));
          return {};
        }
      }
    }
    VARVE_ASSIGN(const Node* node, probe_.load(child, file));
    return add_node(*node, shows_all, spread);
  }

  Result<std::shared_ptr<const PackedLeaf>> load_packed(const Child& child,
                                                        const blob::Blob& file) const {
    const auto pack = [&]() -> Result<PackedLeaf> {
      VARVE_ASSIGN(const auto node, file.load<Node>(child.block, blob::Caching::kBypass));
      return PackedLeaf(order_, *node);
    };
    return file.cached<PackedLeaf>(child.block, raw(order_), blob::Caching::kKeep, pack);
  }

  Status add_node(const Node& node, bool shows_all, const LeadSpread& spread) {
    const Datoms& rows = node.rows;
    const auto has_lead = [&](std::size_t row) {
      return row < rows.size() && Lead::place(rows, row, key_) == 0;
    };
    if (node.is_leaf()) {
      for (std::size_t row = first_row(rows, 0, spread); has_lead(row); ++row) {
        if (++rows_ > kMostRowsProbed) break;
        if (shows_all || is_shown(node, row)) probe_.found_.push_back(key_of(rows, row));
      }
      return {};
    }
    // A separator without an attribute precedes every datom that has its lead.
    std::size_t next = first_row(rows, 1, spread);
    if (has_lead(next) && rows.a[next] == kLeastAttribute) ++next;
    do {
      LeadSpread inner = spread;
      if constexpr (Lead::kIsNumber) {
        if (next > 1) inner.low = Lead::number(rows, next - 1);
        if (next < rows.size()) inner.high = Lead::number(rows, next);
      }
      VARVE_TRY(add_subtree(node.children[next - 1], inner));
    } while (has_lead(next++));
    return {};
  }

  // The first from `begin` that is not below the lead.
  [[nodiscard]] std::size_t first_row(const Datoms& rows, std::size_t begin,
                                      const LeadSpread& spread) const {
    const auto before = [&](std::size_t row) { return Lead::place(rows, row, key_) < 0; };
    if constexpr (Lead::kIsNumber) {
      return interpolate(
          begin, rows.size(), Lead::number(key_), spread,
          [&](std::size_t row) { return Lead::number(rows, row); }, before,
          [&](std::size_t row) __attribute__((always_inline)) {
            if (begin == 0) __builtin_prefetch(&rows.v.words()[row]);
          });
    } else {
      return bisect(begin, rows.size(), before);
    }
  }

  [[nodiscard]] bool is_shown(const Node& leaf, std::size_t row) const {
    const T t = t_of(leaf.rows.stamp[row]);
    const bool has_ended = !leaf.until.empty() && leaf.until[row] <= view_.last;
    return view_.first <= t && t <= view_.last && !has_ended;
  }

  // It reads no column that it need not.
  [[nodiscard]] Key key_of(const Datoms& rows, std::size_t row) const {
    return {rows.e[row], order_ == Order::kEavt ? rows.a[row] : key_.a, rows.v[row]};
  }

  void add_packed(const PackedLeaf& leaf, const LeadSpread& spread) {
    if (order_ == Order::kAvet && leaf.lead_type() != key_.v.type()) return;
    const auto entries = leaf.entries();
    const std::int64_t wanted = Lead::number(key_);
    std::size_t at = interpolate(
        0, entries.size(), wanted, spread, [&](std::size_t i) { return entries[i].lead; },
        [&](std::size_t i) { return entries[i].lead < wanted; },
        [&](std::size_t i) __attribute__((always_inline)) { leaf.prefetch(i); });
    const auto add = [&](const Key& key) {
      if (++rows_ <= kMostRowsProbed) probe_.found_.push_back(key);
    };
    for (; at < entries.size() && entries[at].lead == wanted; ++at) {
      if (order_ == Order::kAvet) {
        add({EntityId{entries[at].rest}, key_.a, key_.v});
      } else {
        leaf.unpack(at, [&](AttrId a, ValueView v) { add({key_.e, a, v}); });
      }
    }
  }

  Probe& probe_;
  const Order order_;
  const Key key_;
  const std::uint64_t lead_ = lead_of(order_, key_);
  std::size_t rows_ = 0;  // that it has looked at

  // Of the tree that it is in.
  View view_;
  const blob::Blobs* blobs_ = nullptr;
  Role role_ = Role::kLive;
};

Probe::Probe(const Indexes& indexes, const View& view) : indexes_(indexes), view_(view) {}

Probe::~Probe() = default;

Probe::Found Probe::entity(EntityId e) {
  return Search<EntityLead>(*this, Order::kEavt, {.e = e}).run();
}

Probe::Found Probe::values(EntityId e, AttrId a) {
  return Search<EntityLead>(*this, Order::kAevt, {.e = e, .a = a}).run();
}

Probe::Found Probe::holders(AttrId a, ValueView v) {
  if (is_text(v.type())) return Search<TextLead>(*this, Order::kAvet, {.a = a, .v = v}).run();
  return Search<WordLead>(*this, Order::kAvet, {.a = a, .v = v}).run();
}

void Probe::begin() {
  if (kept_ ? kept_->bytes > kMostKeptByProbe : ++calls_ > kProbesBeforeKeeping) {
    kept_ = std::make_unique<Kept>();
  }
  found_.clear();
  if (!held_.empty()) held_.clear();
}

Result<const Node*> Probe::load(const Child& child, const blob::Blob& file) {
  const std::pair<const blob::Blob*, std::uint32_t> key(&file, child.block.offset);
  if (kept_) {
    const auto known = kept_->nodes.find(key);
    if (known != kept_->nodes.end()) return known->second.get();
  }
  VARVE_ASSIGN(std::shared_ptr<const Node> node, file.load<Node>(child.block));
  const Node* const loaded = node.get();
  if (kept_) {
    kept_->bytes += sizeof(Node) + node->memory();
    kept_->nodes.emplace(key, std::move(node));
  } else {
    held_.push_back(std::move(node));
  }
  return loaded;
}

}  // namespace varve::index
