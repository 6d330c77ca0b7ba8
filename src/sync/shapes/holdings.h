#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <utility>
#include <vector>

#include "sync/shapes/step.h"
#include "sync/shapes/tree.h"
#include "sync/shapes/watches.h"
#include "table/entity_set.h"

// A view's state. Its tables are those of its shapes and all that they refer to, numbered anew.
namespace varve::sync::shapes {

using RowId = std::pair<std::size_t, EntityId>;  // a table and an entity

// A listed foreign key, from one of its ends.
struct Link {
  const Attribute* foreign_key = nullptr;
  std::size_t table = 0;  // at the other end
};

// What a rule's subquery reads.
struct RuleInput {
  AttrId table{};
  std::vector<AttrId> columns;  // with the key
};

// Why a row may not be read.
enum class Denial : std::uint8_t { kNone, kOwnRule, kParent };

struct HeldTable {
  std::size_t place = 0;  // in the layout
  const DeviceTable* device = nullptr;
  std::vector<Link> parents;
  std::vector<Link> children;
  std::vector<std::size_t> nodes;  // those that hold its rows
  bool in_cycle = false;           // its rows may refer to themselves, through any others
  bool open = false;               // every row is readable, whatever the data

  where::Filter rule = where::Filter::constant(false);
  std::vector<RuleInput> inputs;

  table::EntitySet held;
  // How many references from held rows each row has, if any.
  absl::flat_hash_map<EntityId, std::uint32_t> referred;
  // Unreadable rows that keep others out. A row that a node would select but for its parents has
  // one of them here, and from each a path of parents within this set leads to a kOwnRule. So only
  // a change to one of these can let such a row in. Some may no longer be needed.
  absl::flat_hash_map<EntityId, Denial> blocking;

  [[nodiscard]] AttrId key() const { return device->view.key->id; }
  [[nodiscard]] Facet row_facet() const { return {key(), Facet::Kind::kRow}; }
};

// One branch of a shape, with the rows that it selects.
struct Node {
  std::size_t table = 0;
  where::Filter filter = where::Filter::constant(true);
  Reach reach = Reach::kRoot;
  std::size_t source = 0;  // an earlier node
  const Attribute* foreign_key = nullptr;
  // A guide is part of no shape, and holds nothing. Its rows pass their own rule, so the readable
  // rows of a shape's root are among their children, and need not be looked for everywhere.
  bool guide = false;
  bool orphans = false;  // below a guide: it also takes rows whose foreign key is NULL

  table::EntitySet rows;
  // With Reach::kParents: how many of the source's rows refer to each row, if any.
  absl::flat_hash_map<EntityId, std::uint32_t> support;
};

// Every row that is held, or in `blocking`, or that a change could bring into a node, is watched:
// by its cells for a root, by its parent for children, and otherwise by its entity.
struct Holdings {
  ViewId id{};
  std::shared_ptr<const Layout> layout;
  where::Claims claims;
  std::vector<HeldTable> tables;
  std::vector<Node> nodes;
  Watches watches;

  // The sum of that set's sizes, over all tables.
  template <typename Set>
  [[nodiscard]] std::size_t count(Set HeldTable::* set) const {
    std::size_t sum = 0;
    for (const HeldTable& table : tables) sum += (table.*set).size();
    return sum;
  }
  [[nodiscard]] Facet parent_facet(const Node& node) const {
    return {tables[node.table].key(), Facet::Kind::kParent, node.foreign_key->id};
  }
};

// With its tables, rules and nodes, but no rows yet.
Result<Holdings> plan_holdings(const Stage& stage, const Selection& selection,
                               const Limits& limits);
// Brings each table's `inputs`, and the outline of the watches, up to date with the rules.
Status outline_watches(Holdings& holdings);

// Of a view that View::open made.
Holdings& holdings_of(View& view);

}  // namespace varve::sync::shapes
