#pragma once

#include "sync/shapes/closure.h"
#include "sync/shapes/readability.h"

namespace varve::sync::shapes {

// Brings the rows of a view's nodes to a stage, from the roots outwards, and tells `closure`.
class Selector {
 public:
  Selector(Holdings& holdings, const Stage& stage, Readability& readability, Closure& closure,
           Work& work)
      : holdings_(holdings),
        stage_(stage),
        readability_(readability),
        closure_(closure),
        work_(work),
        changes_(holdings.nodes.size()) {}

  // For nodes that have no rows yet; it also has the closure finish. False, with only a part done,
  // as soon as the view is seen to hold more than `most` rows.
  Result<bool> fill(std::size_t most);
  // `affected` has the rows whose cells, rule or readability may differ from those in `before`, and
  // `relinked` those whose foreign keys may. Both go by table.
  Status update(const Db& before, std::span<const Rows> affected, std::span<const Rows> relinked);

 private:
  struct Change {
    Rows entered;
    Rows left;
  };

  Result<bool> fill_node(std::size_t node, std::size_t most);
  Result<bool> fill_root(std::size_t node, std::size_t most);
  Status add_orphans(const Node& node, Rows& candidates);
  Status follow_children(const Node& node, Rows& candidates);
  Status follow_parents(Node& node, const Db& before, Entities relinked, Rows& candidates);
  Status decide(std::size_t node, Rows candidates);
  Status keep_reached(const Node& node, Rows& rows) const;
  Status keep_selected(const Node& node, Rows& rows);
  void announce(std::size_t node);

  Holdings& holdings_;
  const Stage& stage_;
  Readability& readability_;
  Closure& closure_;
  Work& work_;
  std::vector<Change> changes_;  // by node
};

}  // namespace varve::sync::shapes
