#include "engine/write_job.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/author.h"
#include "engine/request_key.h"
#include "tx/row_edits.h"

namespace varve::engine {
namespace {

Result<std::optional<tx::Prepared>> prepare(const Db& db, const Write& write,
                                            const Options& options) {
  const Millis now = options.clock->now();
  if (write.compute) return write.compute(db, now);
  if (!write.rows) return tx::prepare(db, write.forms, now, options.limits);
  auto prepared = tx::prepare_row_edits(db, *write.rows, now, options.limits);
  if (!prepared || prepared->has_value() || write.key.empty()) return prepared;
  // Were the key not kept, a repeat would undo what others have written since.
  return tx::prepare(db, tx::Operations(), now, options.limits);
}

Receipt receipt_for(tx::Prepared prepared) {
  Transaction& transaction = prepared.transaction;
  Receipt receipt = {transaction.t, transaction.instant, std::move(prepared.tempids),
                     std::move(transaction.datoms)};
  // The hidden ones were added last.
  while (is_hidden(receipt.datoms.a.back())) receipt.datoms.erase(receipt.datoms.size() - 1);
  return receipt;
}

}  // namespace

WriteJob::WriteJob(std::vector<Write> writes, std::function<void(Receipts)> done,
                   Maintenance& maintenance, WriteCounters& counters)
    : Job(writes.size()),
      writes_(std::move(writes)),
      done_(std::move(done)),
      maintenance_(maintenance),
      counters_(counters) {}

bool WriteJob::is_ready(const Ledger& ledger) const {
  for (std::size_t i = 0; i < writes_.size(); ++i) {
    if (i > 0 && writes_[i].database == writes_[i - 1].database) continue;
    const auto entry = ledger.catalog().find(writes_[i].database);
    // A failure is for stage() to report.
    if (entry && !maintenance_.has_room(*ledger.find((*entry)->id)).value_or(true)) return false;
  }
  return true;
}

void WriteJob::stage(Ledger& ledger) {
  receipts_.reserve(writes_.size());
  for (const Write& write : writes_) {
    if (write.needs_previous && !receipts_.empty() && !receipts_.back()) {
      receipts_.push_back(fail(Code::kCancelled, "the transaction before this one was refused"));
    } else {
      receipts_.push_back(stage(write, ledger));
    }
  }
}

Result<Receipt> WriteJob::stage(const Write& write, Ledger& ledger) const {
  const Options& options = ledger.options();
  VARVE_ASSIGN(const Catalog::Entry* entry, ledger.catalog().find(write.database));
  const storage::Database& database = *ledger.find(entry->id);
  if (database.unopened) return std::unexpected(database.unopened->damage);
  const bool keyed = !write.key.empty() && !write.compute;
  if (keyed) {
    VARVE_ASSIGN(std::optional<Receipt> repeat, find_repeat(database, write, options.limits));
    if (repeat) return *std::move(repeat);
  }
  VARVE_TRY(check_writable(write.database, ledger.catalog().standing(entry->id)));
  if (write.expected_basis && write.expected_basis != database.db.basis()) {
    return fail(Code::kStaleBasis,
                fmt::format("the database is at basis {}, not the expected {}", database.db.basis(),
                            *write.expected_basis),
                {}, "read it again, and retry");
  }
  VARVE_TRY(maintenance_.has_room(database));
  VARVE_ASSIGN(std::optional<tx::Prepared> prepared, prepare(database.db, write, options));
  if (!prepared) return Receipt{database.db.basis(), database.db.instant()};
  if (options.review_schema_change &&
      std::ranges::any_of(prepared->transaction.datoms.a, defines_schema)) {
    VARVE_TRY(options.review_schema_change(database.db, prepared->transaction));
  }
  stamp_author(write.author, prepared->transaction);
  if (keyed) remember_key(write, *prepared);
  VARVE_TRY(writes_.size() == 1 ? ledger.commit_last(entry->id, prepared->transaction)
                                : ledger.commit(entry->id, prepared->transaction));
  return receipt_for(*std::move(prepared));
}

void WriteJob::finish(const Status& outcome) {
  // A refusal goes too, since it may rest on a write that never happened.
  if (!outcome) receipts_.assign(writes_.size(), std::unexpected(outcome.error()));
  counters_.transactions += receipts_.size();
  counters_.refusals += std::ranges::count(receipts_, false, &Result<Receipt>::has_value);
  std::exchange(done_, {})(std::move(receipts_));
  writes_ = {};
}

}  // namespace varve::engine
