#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "edn/form.h"
#include "model/datom.h"
#include "model/row_batch.h"
#include "tx/prepare.h"

namespace varve::engine {

struct Write {
  std::string database;
  edn::Form forms;
  // Refuse with Code::kStaleBasis unless this is the database's basis.
  std::optional<T> expected_basis;
  // If not empty, a later write with the same key and forms gets this one's receipt and commits
  // nothing. One with other forms is refused.
  std::string key;
  // Refuse with Code::kCancelled if the write before it in the same call was refused.
  bool needs_previous = false;
  // In place of forms. Rows that change nothing and have no key commit nothing: the receipt then
  // has the basis for its t, and no datoms.
  std::optional<RowBatch> rows;
  // In place of forms and key: makes the transaction from the database as it is at this write's
  // turn, or nothing. Other writes wait meanwhile. It may append hidden datoms.
  std::function<Result<std::optional<tx::Prepared>>(const Db& db, Millis now)> compute;
  // The name of the token that it came with, if any. It becomes the transaction's :varve/token.
  std::string author;
};

struct Receipt {
  T t = 0;
  Millis instant = 0;
  tx::Tempids tempids;
  Datoms datoms;          // without the hidden ones
  bool repeated = false;  // its key had been committed before
};

// Offers a thread that would otherwise sleep. It calls `work` once, soon: with true if the thread
// can be spared for as long as a commit takes, else with false.
using Lend = void (*)(std::function<void(bool spared)> work);

// One for each write, in order.
using Receipts = std::vector<Result<Receipt>>;

}  // namespace varve::engine
