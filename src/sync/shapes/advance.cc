#include "sync/shapes/advance.h"

#include <algorithm>
#include <iterator>

#include "model/sync_attributes.h"
#include "sync/shapes/move_list.h"
#include "sync/shapes/selector.h"

namespace varve::sync::shapes {
namespace {

class Advance {
 public:
  Advance(Holdings& holdings, Step::State& step, Work& work)
      : holdings_(holdings),
        step_(step),
        work_(work),
        changed_(holdings.tables.size()),
        relinked_(holdings.tables.size()),
        closure_(holdings, step.to.db, work) {}

  Result<Moves> run() {
    for (std::size_t table = 0; table < changed_.size(); ++table) VARVE_TRY(find_touched(table));
    VARVE_TRY(renew_rules());

    std::vector<Rows> affected = changed_;
    Readability readability(holdings_, step_.to.db, work_);
    VARVE_TRY(readability.unblock(changed_, relinked_, affected));
    VARVE_TRY(readability.find_losses(changed_, affected));
    VARVE_TRY(Selector(holdings_, step_.to, readability, closure_, work_)
                  .update(step_.from.db, affected, relinked_));

    for (std::size_t table = 0; table < changed_.size(); ++table) {
      VARVE_TRY(closure_.relink(table, relinked_[table], step_.from.db));
    }
    VARVE_TRY(closure_.finish());

    Moves moves;
    for (std::size_t table = 0; table < changed_.size(); ++table) {
      VARVE_ASSIGN(std::vector<RowMove> found, moves_in(table));
      if (found.empty()) continue;
      const std::size_t place = holdings_.tables[table].place;
      moves.resize(std::max(moves.size(), place + 1));
      moves[place] = std::move(found);
    }
    return moves;
  }

 private:
  Status find_touched(std::size_t table) {
    const HeldTable& own = holdings_.tables[table];
    VARVE_ASSIGN(const Entities rows, step_.rows_for(holdings_.id, own.key()));
    if (rows.empty()) return {};
    VARVE_TRY(work_.charge(rows.size()));
    changed_[table].assign(rows.begin(), rows.end());
    VARVE_ASSIGN(const Touched* touched, step_.touched(own.key()));
    std::ranges::copy_if(rows, std::back_inserter(relinked_[table]), [&](EntityId row) {
      return std::ranges::any_of(
          own.parents, [&](const Link& link) { return touched->has(link.foreign_key->id, row); });
    });
    return {};
  }

  Result<bool> is_stale(const HeldTable& table) {
    for (const RuleInput& input : table.inputs) {
      VARVE_ASSIGN(const Entities rows, step_.rows_for(holdings_.id, input.table));
      if (rows.empty()) continue;
      VARVE_ASSIGN(const Touched* touched, step_.touched(input.table));
      for (const AttrId column : input.columns) {
        if (!touched->cells.contains(column)) continue;
        if (std::ranges::any_of(rows, [&](EntityId e) { return touched->has(column, e); })) {
          return true;
        }
      }
    }
    return false;
  }

  // Runs again the subqueries whose answers may differ. The rows that this bears on have changed.
  Status renew_rules() {
    bool renewed = false;
    for (std::size_t table = 0; table < changed_.size(); ++table) {
      HeldTable& own = holdings_.tables[table];
      VARVE_ASSIGN(const bool stale, is_stale(own));
      if (!stale) continue;
      renewed = true;
      VARVE_ASSIGN(where::Filter rule, own.device->read->resolve(step_.to.db, holdings_.claims));
      const where::Cover cover = rule.changes_since(own.rule);
      own.rule = std::move(rule);
      if (cover && cover->empty()) continue;
      Rows& changed = changed_[table];
      const auto add = [&](Entities block) {
        changed.insert(changed.end(), block.begin(), block.end());
        return work_.charge(block.size());
      };
      VARVE_TRY(where::rows_in(step_.to.view(own.place), cover, add, work_.stop()));
      sort_distinct(changed);
    }
    return renewed ? outline_watches(holdings_) : Status();
  }

  Result<std::vector<RowMove>> moves_in(std::size_t table) {
    const HeldTable& own = holdings_.tables[table];
    const table::EntitySet& flipped = closure_.flipped(table);
    if (flipped.empty() && changed_[table].empty()) return {};
    VARVE_ASSIGN(const Touched* touched, step_.touched(own.key()));
    MoveList moves;
    flipped.for_each([&](EntityId row) {
      const bool held = own.held.contains(row);
      moves.add(row, !held, held, touched->has(own.key(), row));
    });
    for (const EntityId row : changed_[table]) {
      if (flipped.contains(row) || !own.held.contains(row)) continue;
      const auto shows = [&](std::size_t place) {
        return touched->has(own.device->view.attributes[place]->id, row);
      };
      const bool rekeyed = touched->has(own.key(), row);
      if (rekeyed || touched->has(builtin::kMergeTags, row) ||
          std::ranges::any_of(own.device->listed, shows)) {
        moves.add(row, true, true, rekeyed);
      }
    }
    return std::move(moves).finish(step_.from, step_.to, own.place);
  }

  Holdings& holdings_;
  Step::State& step_;
  Work& work_;
  // By table: the rows whose cells, tags or rule may differ, and those whose foreign keys may.
  std::vector<Rows> changed_;
  std::vector<Rows> relinked_;
  Closure closure_;
};

}  // namespace

Result<bool> fill_holdings(Holdings& holdings, const Stage& stage, std::size_t most,
                           const Cancellation& stop) {
  Work work(SIZE_MAX, stop);
  Readability readability(holdings, stage.db, work);
  Closure closure(holdings, stage.db, work);
  return Selector(holdings, stage, readability, closure, work).fill(most);
}

Result<Moves> advance_holdings(Holdings& holdings, Step::State& step, Work& work) {
  return Advance(holdings, step, work).run();
}

}  // namespace varve::sync::shapes
