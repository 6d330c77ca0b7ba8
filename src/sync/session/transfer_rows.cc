// How a transfer cuts a difference into transactions that a device can apply.
#include <algorithm>

#include "sync/session/transfer.h"
#include "sync/session/triggers.h"
#include "sync/tags.h"

namespace varve::sync::session {

Status Transfer::add_difference(std::vector<Leg> legs, std::vector<Lsn::Rows> earlier,
                                const v1::Upload* echo) {
  if (legs.size() == 1) {
    VARVE_ASSIGN(const bool whole, add_whole(legs[0], echo));
    if (whole) return {};
  }
  errand_.progress.lsn.earlier = std::move(earlier);
  VARVE_TRY(add_in_parts(std::move(legs)));
  errand_.progress.lsn.earlier.clear();
  VARVE_ASSIGN(const bool ended, add_whole({errand_.to}, echo));
  return ended ? Status() : add_large_echo(*echo);
}

Result<bool> Transfer::add_whole(Leg leg, const v1::Upload* echo) {
  const std::size_t most = errand_.options.max_transaction_rows;
  const auto touched = static_cast<std::size_t>(echo != nullptr ? echo->ops_size() : 0);
  if (count_moves(leg.moves) + touched > most) return false;
  const ViewAt to{errand_.to, *errand_.holding.view};
  EchoOps last;
  if (echo != nullptr) {
    VARVE_ASSIGN(last, repair(*echo, leg));
    if (count_moves(leg.moves) > most) return false;
  }
  if (errand_.vintage == Vintage::kOld) VARVE_TRY(add_unchanged_parents(to, false, leg.moves));
  add_transaction(std::move(leg), last, echo);
  return true;
}

// Rows that stay go parents first, then those that leave children first, so that no reference
// dangles after any part.
Status Transfer::add_in_parts(std::vector<Leg> legs) {
  const ViewAt to{errand_.to, *errand_.holding.view};
  for (Leg& leg : legs) {
    for (std::size_t table = 0; errand_.vintage == Vintage::kOld && table < leg.moves.size();
         ++table) {
      VARVE_TRY(order_by_ancestry(leg.from, to.stage, table, leg.moves[table]));
    }
  }
  const auto add_parts = [&](const Leg& leg, std::size_t table, bool leaving) -> Status {
    if (table >= leg.moves.size()) return {};
    auto next = leg.moves[table].begin();
    while (true) {
      Moves part(table + 1);
      for (; next != leg.moves[table].end() &&
             part[table].size() < errand_.options.max_transaction_rows;
           ++next) {
        if ((next->after == index::kLeastEntity) == leaving) part[table].push_back(*next);
      }
      if (part[table].empty()) return {};
      // As inserts, since such a parent may be one that has just entered.
      if (errand_.vintage == Vintage::kOld) VARVE_TRY(add_unchanged_parents(to, true, part));
      add_transaction({leg.from, std::move(part)}, {}, nullptr);
    }
  };
  std::vector<std::size_t> tables = parents_first(*legs.front().from.layout, *to.stage.layout);
  for (const bool leaving : {false, true}) {
    for (const std::size_t table : tables) {
      for (const Leg& leg : legs) VARVE_TRY(add_parts(leg, table, leaving));
    }
    std::ranges::reverse(tables);
  }
  return {};
}

// A Gone beats the device's own writes, so those go first. Rows replace them only once the echo has
// made it forget them, and then it will not ask again. So until the last of those rows the LSN says
// that it may lack any.
Status Transfer::add_large_echo(const v1::Upload& echo) {
  const Stage& stage = errand_.to;
  std::vector<Leg> held = {{stage}};
  VARVE_ASSIGN(EchoOps ops, repair(echo, held[0]));
  for (OpLogs& run : ops.gone) add_transaction({stage}, {{std::move(run)}, ops.losing}, nullptr);
  errand_.progress.lsn.earlier = {{stage.t, 0}};
  add_transaction({stage}, {.refusal = std::move(ops.refusal)}, &echo);
  VARVE_TRY(add_in_parts(std::move(held)));
  errand_.progress.lsn.earlier.clear();
  add_transaction({stage}, {}, nullptr);
  return {};
}

Result<EchoOps> Transfer::repair(const v1::Upload& echo, Leg& leg) const {
  VARVE_ASSIGN(auto ops,
               add_echo(echo, leg.from, {errand_.to, *errand_.holding.view}, errand_.vintage,
                        errand_.options.max_transaction_rows, SIZE_MAX, leg.moves));
  VARVE_CHECK(ops.has_value());  // it was given no bound to pass
  return *std::move(ops);
}

void Transfer::add_transaction(Leg leg, const EchoOps& more, const v1::Upload* echo) {
  Progress& progress = errand_.progress;
  if (echo != nullptr) progress.lsn.echoed = echo->lsn();
  const Heading heading{++progress.transactions, progress.sealed_lsn(),
                        echo != nullptr ? echo->device() : std::string(kServerOrigin),
                        echo != nullptr ? echo->timestamp() : errand_.to.db.instant()};
  OpLogs first;
  first.begin(heading);
  OpLogs last = more.all();
  if (errand_.vintage == Vintage::kOld) {
    last.append(mute_descendants(*leg.from.layout, *errand_.to.layout, leg.moves, more.losing));
  }
  last.commit(heading);
  pieces_.emplace_back(std::move(first));
  pieces_.emplace_back(RowWriter(std::move(leg.from), errand_.to, std::move(leg.moves)));
  pieces_.emplace_back(std::move(last));
}

}  // namespace varve::sync::session
