#include "engine/author.h"

#include "model/schema.h"
#include "model/token_attribute.h"

namespace varve::engine {

void stamp_author(std::string_view author, Transaction& transaction) {
  if (author.empty()) return;
  // The instant stays the last datom that users see; only hidden ones follow it.
  Datoms& datoms = transaction.datoms;
  std::size_t row = datoms.size() - 1;
  while (row > 0 && datoms.a[row] != builtin::kTxInstant) --row;
  datoms.insert(
      row, {tx_entity(transaction.t), builtin::kToken, ValueView::string(author), transaction.t});
}

}  // namespace varve::engine
