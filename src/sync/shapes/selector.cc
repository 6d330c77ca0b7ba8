#include "sync/shapes/selector.h"

#include <algorithm>
#include <iterator>

#include "table/key_order.h"

namespace varve::sync::shapes {

// A device may select the same rows a thousand times, so no list of them outlasts its use.
Result<bool> Selector::fill(std::size_t most) {
  const std::vector<Node>& nodes = holdings_.nodes;
  std::vector<std::size_t> last_reader(nodes.size());  // of each node's change
  for (std::size_t place = 0; place < nodes.size(); ++place) {
    last_reader[place] = place;
    if (nodes[place].reach != Reach::kRoot) last_reader[nodes[place].source] = place;
  }
  for (std::size_t place = 0; place < nodes.size(); ++place) {
    VARVE_ASSIGN(const bool fits, fill_node(place, nodes[place].guide ? SIZE_MAX : most));
    if (!fits) return false;
    for (const std::size_t read : {place, nodes[place].source}) {
      if (last_reader[read] == place) changes_[read] = Change();
    }
  }
  for (const Node& node : nodes) {
    if (node.guide) continue;
    closure_.select(node.table, node.rows.to_vector());
    VARVE_TRY(closure_.finish());
    if (holdings_.count(&HeldTable::held) > most) return false;
  }
  return true;
}

Result<bool> Selector::fill_node(std::size_t place, std::size_t most) {
  Node& node = holdings_.nodes[place];
  if (node.reach == Reach::kRoot) return fill_root(place, most);
  Rows candidates;
  if (node.reach == Reach::kChildren) VARVE_TRY(follow_children(node, candidates));
  if (node.reach == Reach::kParents) VARVE_TRY(follow_parents(node, stage_.db, {}, candidates));
  if (node.orphans) VARVE_TRY(add_orphans(node, candidates));
  VARVE_TRY(decide(place, std::move(candidates)));
  return node.rows.size() <= most;
}

Status Selector::update(const Db& before, std::span<const Rows> affected,
                        std::span<const Rows> relinked) {
  for (std::size_t place = 0; place < holdings_.nodes.size(); ++place) {
    Node& node = holdings_.nodes[place];
    Rows candidates = affected[node.table];
    if (node.reach == Reach::kChildren) VARVE_TRY(follow_children(node, candidates));
    if (node.reach == Reach::kParents) {
      const Rows& children = relinked[holdings_.nodes[node.source].table];
      VARVE_TRY(follow_parents(node, before, children, candidates));
    }
    VARVE_TRY(decide(place, std::move(candidates)));
    announce(place);
  }
  return {};
}

Result<bool> Selector::fill_root(std::size_t place, std::size_t most) {
  Node& node = holdings_.nodes[place];
  const HeldTable& own = holdings_.tables[node.table];
  const auto add = [&](Entities block) -> Status {
    Rows rows(block.begin(), block.end());
    if (!node.guide) VARVE_TRY(readability_.keep_with_readable_parents(node.table, rows));
    for (const EntityId row : rows) node.rows.add(row);
    if (node.rows.size() > most) return fail(Code::kLimit, "too many rows are selected");
    return {};
  };
  Status scanned = where::rows_matching(
      stage_.view(own.place), where::Filter::both(own.rule, node.filter), add, work_.stop());
  if (node.rows.size() > most) return false;
  VARVE_TRY(std::move(scanned));
  changes_[place].entered = node.rows.to_vector();
  return true;
}

// No index has the rows that lack a value.
Status Selector::add_orphans(const Node& node, Rows& candidates) {
  const auto add = [&](Entities block) -> Status {
    Rows linked;
    VARVE_TRY(
        for_each_parent(stage_.db, node.foreign_key->id, block,
                        [&](EntityId child, EntityId /*parent*/) { linked.push_back(child); }));
    std::ranges::set_difference(block, linked, std::back_inserter(candidates));
    return {};
  };
  return table::rows_by_entity(stage_.view(holdings_.tables[node.table].place), add, work_.stop());
}

Status Selector::follow_children(const Node& node, Rows& candidates) {
  const Change& parents = changes_[node.source];
  const Facet facet = holdings_.parent_facet(node);
  for (const EntityId row : parents.entered) holdings_.watches.add(point_of(facet, raw(row)));
  for (const EntityId row : parents.left) holdings_.watches.remove(point_of(facet, raw(row)));
  const auto add = [&](EntityId child, EntityId /*parent*/) { candidates.push_back(child); };
  VARVE_TRY(for_each_child(stage_.db, node.foreign_key->id, parents.entered, work_, add));
  return for_each_child(stage_.db, node.foreign_key->id, parents.left, work_, add);
}

Status Selector::follow_parents(Node& node, const Db& before, Entities relinked, Rows& candidates) {
  const Change& children = changes_[node.source];
  const auto support = [&](EntityId /*child*/, EntityId parent) {
    if (node.support[parent]++ == 0) candidates.push_back(parent);
  };
  const auto withdraw = [&](EntityId /*child*/, EntityId parent) {
    const auto count = node.support.find(parent);
    VARVE_CHECK(count != node.support.end());
    if (--count->second != 0) return;
    node.support.erase(count);
    candidates.push_back(parent);
  };
  Rows stayed;
  std::ranges::copy_if(relinked, std::back_inserter(stayed), [&](EntityId row) {
    return holdings_.nodes[node.source].rows.contains(row) &&
           !std::ranges::binary_search(children.entered, row);
  });
  const AttrId foreign_key = node.foreign_key->id;
  VARVE_TRY(for_each_parent(stage_.db, foreign_key, children.entered, support));
  VARVE_TRY(for_each_parent(stage_.db, foreign_key, stayed, support));
  VARVE_TRY(for_each_parent(before, foreign_key, stayed, withdraw));
  return for_each_parent(before, foreign_key, children.left, withdraw);
}

Status Selector::decide(std::size_t place, Rows candidates) {
  Node& node = holdings_.nodes[place];
  Change& change = changes_[place];
  sort_distinct(candidates);
  for (Entities rest = candidates; !rest.empty();) {
    VARVE_TRY(work_.charge(0));
    const Entities block = rest.first(std::min(rest.size(), table::kBlockRows));
    rest = rest.subspan(block.size());
    Rows selected(block.begin(), block.end());
    VARVE_TRY(keep_selected(node, selected));
    auto next = selected.begin();
    for (const EntityId row : block) {
      if (next != selected.end() && *next == row) {
        ++next;
        if (node.rows.add(row)) change.entered.push_back(row);
      } else if (node.rows.remove(row)) {
        change.left.push_back(row);
      }
    }
  }
  return {};
}

// Keeps the children of the source's rows.
Status Selector::keep_reached(const Node& node, Rows& rows) const {
  const table::EntitySet& parents = holdings_.nodes[node.source].rows;
  Rows reached;
  Rows linked;
  VARVE_TRY(
      for_each_parent(stage_.db, node.foreign_key->id, rows, [&](EntityId child, EntityId parent) {
        linked.push_back(child);
        if (parents.contains(parent)) reached.push_back(child);
      }));
  if (node.orphans) std::ranges::set_difference(rows, linked, std::back_inserter(reached));
  sort_distinct(reached);
  rows = std::move(reached);
  return {};
}

Status Selector::keep_selected(const Node& node, Rows& rows) {
  const HeldTable& own = holdings_.tables[node.table];
  if (node.reach == Reach::kParents) {
    // The parents of readable rows are readable.
    std::erase_if(rows, [&](EntityId row) { return !node.support.contains(row); });
    return keep_matching(stage_.db, *own.device, node.filter, rows);
  }
  if (node.reach == Reach::kChildren) VARVE_TRY(keep_reached(node, rows));
  VARVE_TRY(keep_rows(stage_.db, own.key(), rows));
  VARVE_TRY(keep_matching(stage_.db, *own.device, own.rule, rows));
  VARVE_TRY(keep_matching(stage_.db, *own.device, node.filter, rows));
  return node.guide ? Status() : readability_.keep_with_readable_parents(node.table, rows);
}

void Selector::announce(std::size_t place) {
  const Node& node = holdings_.nodes[place];
  if (node.guide) return;
  closure_.select(node.table, changes_[place].entered);
  closure_.unselect(node.table, changes_[place].left);
}

}  // namespace varve::sync::shapes
