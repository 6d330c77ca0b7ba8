#pragma once

#include <set>
#include <utility>
#include <vector>

#include "sync/session/frames.h"
#include "sync/view.h"

// While an old client applies rows, it mutes the triggers of only those tables that it gets rows
// of. What happens to any other table it takes for its user's doing, and uploads.
namespace varve::sync::session {

// It would upload a compensation for each row that refers into another table. So this adds an
// unchanged row of each such table, as an update or an insert.
Status add_unchanged_parents(const ViewAt& at, bool as_inserts, Moves& moves);

// It would upload the deletion of an unsent row that goes with its parent, and so lose that write.
// This removes a key that nobody has from each table below those that lose rows, by `moves` or as
// `also_losing` says.
OpLogs mute_descendants(const Layout& from, const Layout& to, const Moves& moves,
                        std::set<std::size_t> also_losing = {});

// Adds the rows of the view that refer, however indirectly, to `rows`, each a table and an entity.
// False, with only some added, if that means looking at more than `budget` rows.
Result<bool> add_descendants(const ViewAt& at, std::vector<std::pair<std::size_t, EntityId>> rows,
                             std::size_t budget, Moves& moves);

// Orders the moves of a table that refers to itself, so that an old client can apply them in parts:
// rows that stay after their parents, and rows that leave before theirs.
Status order_by_ancestry(const Stage& from, const Stage& to, std::size_t table,
                         std::vector<RowMove>& moves);

}  // namespace varve::sync::session
