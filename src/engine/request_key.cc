#include "engine/request_key.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.h"
#include "log/feed.h"
#include "log/gap.h"
#include "model/convert.h"
#include "model/row_codec.h"
#include "storage/salvage.h"

namespace varve::engine {
namespace {

// A map or a set gives the sum of its entries' hashes, since a client that serializes it again may
// put them in another order. Fingerprints are stored, so these bytes must not change.
void append_canonical(std::string& out, const edn::Form& form) {
  const std::span<const edn::Form> items = form.items();
  put_byte(out, raw(form.kind()));
  put_signed(out, form.as_long());
  put_sized(out, form.text());
  put_varint(out, items.size());
  if (!form.is(edn::Kind::kMap) && !form.is(edn::Kind::kSet)) {
    for (const edn::Form& item : items) append_canonical(out, item);
    return;
  }
  const std::size_t start = out.size();
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < items.size(); ++i) {
    append_canonical(out, items[i]);
    if (form.is(edn::Kind::kMap) && i % 2 == 0) continue;
    sum += hash_value({ValueType::kBytes, std::string_view(out).substr(start)});
    out.resize(start);
  }
  put_big_endian(out, sum);
}

std::uint64_t fingerprint(const Write& write) {
  if (write.rows) return hash_value({ValueType::kBytes, encode_rows(*write.rows)});
  std::string bytes;
  append_canonical(bytes, write.forms);
  return hash_value({ValueType::kBytes, bytes});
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
