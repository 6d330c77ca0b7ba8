#include "engine/request_key.h"

#include <fmt/format.h>

#include <algorithm>

#include "edn/composite.h"
#include "log/feed.h"
#include "log/gap.h"
#include "model/convert.h"
#include "model/row_codec.h"
#include "storage/salvage.h"

namespace varve::engine {
namespace {

std::uint64_t fingerprint(const Write& write) {
  return hash_value(
      {ValueType::kBytes, write.rows ? encode_rows(*write.rows) : edn::encode(write.forms)});
}

}  // namespace

Result<std::optional<Receipt>> find_repeat(const storage::Database& database, const Write& write,
                                           const Limits& limits) {
  if (write.key.size() > limits.max_indexed_value_bytes) {
    return fail(Code::kLimit,
                fmt::format("the key takes {} bytes, and the limit is {}", write.key.size(),
                            limits.max_indexed_value_bytes),
                {}, "shorten it, or raise --max-indexed-value-bytes");
  }
  const ValueView key = ValueView::string(write.key);
  VARVE_ASSIGN(const auto transaction, database.db.holder(builtin::kRequestKey, key));
  if (!transaction) return std::nullopt;
  const T t = sequence_of(*transaction);
  VARVE_ASSIGN(const auto reply, database.db.value(*transaction, builtin::kRequestReply));
  ByteReader in(reply ? reply->view().text() : "");
  if (in.big_endian<std::uint64_t>() != fingerprint(write)) {
    return fail(Code::kConflict,
                fmt::format("the key {} was used by transaction {}, which had other forms",
                            excerpt(key), t),
                {}, "give each transaction a key of its own");
  }
  tx::Tempids tempids(in.count());
  for (auto& [name, e] : tempids) {
    name = in.sized();
    e = EntityId{in.varint()};
  }
  const auto holds_it = [t](log::Gap gap) { return gap.first <= t && t <= gap.last; };
  if (std::ranges::any_of(log::gaps_of(database.log), holds_it)) {
    Receipt receipt = {.t = t, .tempids = std::move(tempids), .repeated = true};
    VARVE_TRY(storage::for_each_stated(database.db, t, t, [&](const Datom& datom) {
      if (datom.a == builtin::kTxInstant) receipt.instant = datom.v.word();
      if (!is_hidden(datom.a)) receipt.datoms.push_back(datom);
    }));
    return receipt;
  }
  log::Feed feed(database.log, t);
  VARVE_ASSIGN(const Transaction* logged, feed.next());
  return Receipt{t, logged->instant, std::move(tempids), logged->datoms, true};
}

void remember_key(const Write& write, tx::Prepared& prepared) {
  std::string reply;
  put_big_endian(reply, fingerprint(write));
  put_varint(reply, prepared.tempids.size());
  for (const auto& [name, e] : prepared.tempids) {
    put_sized(reply, name);
    put_varint(reply, raw(e));
  }
  const T t = prepared.transaction.t;
  Datoms& datoms = prepared.transaction.datoms;
  datoms.push_back({tx_entity(t), builtin::kRequestKey, ValueView::string(write.key), t});
  datoms.push_back({tx_entity(t), builtin::kRequestReply, {ValueType::kBytes, reply}, t});
}

}  // namespace varve::engine
