#include "storage/verify.h"

#include <fmt/format.h>

#include <map>

#include "base/random.h"
#include "index/order.h"
#include "log/feed.h"
#include "log/gap.h"
#include "storage/salvage.h"

namespace varve::storage {
namespace {

using index::Order;
using index::Range;

// Stands for a set of datoms, whatever order they were added in.
struct Digest {
  std::uint64_t count = 0;
  std::uint64_t sum = 0;

  void add(const Datom& datom) {
    std::uint64_t hash = hash_value(datom.v);
    hash = split_mix(hash, raw(datom.e));
    hash = split_mix(hash, raw(datom.a));
    sum += split_mix(hash, make_stamp(datom.t, datom.added));
    ++count;
  }
  friend bool operator==(const Digest&, const Digest&) = default;
};

struct LogDigests {
  Digest visible;
  Digest refs;
  std::map<AttrId, Digest> attributes;

  void add(const Datom& datom) {
    attributes[datom.a].add(datom);
    if (is_hidden(datom.a)) return;
    visible.add(datom);
    if (datom.v.type() == ValueType::kRef) refs.add(datom);
  }
};

Result<LogDigests> digest_log(const Database& database) {
  LogDigests digests;
  T next = 0;
  const auto read_until = [&](T end) -> Status {
    for (log::Feed feed(database.log, next, log::Hidden::kIncluded); next < end; ++next) {
      VARVE_ASSIGN(const Transaction* transaction, feed.next());
      for (std::size_t row = 0; row < transaction->datoms.size(); ++row)
        digests.add(transaction->datoms[row]);
    }
    return {};
  };
  for (const log::Gap gap : log::gaps_of(database.log)) {
    VARVE_TRY(read_until(gap.first));
    VARVE_TRY(for_each_stated(database.db, gap.first, gap.last,
                              [&](const Datom& datom) { digests.add(datom); }));
    next = gap.last + 1;
  }
  VARVE_TRY(read_until(database.log.end()));
  return digests;
}

// In a history, keys ascend, and each key's events take turns, beginning with an assertion.
class HistoryChecker {
 public:
  explicit HistoryChecker(Order order) : order_(order) {}

  void add(const Datom& datom) {
    const auto place = last_.empty()
                           ? std::strong_ordering::less
                           : index::compare(order_, last_, 0, {datom.e, datom.a, datom.v});
    sound_ &= place < 0 ? datom.added
                        : place == 0 && last_[0].t < datom.t && last_[0].added != datom.added;
    last_.clear();
    last_.push_back(datom);
    digest_.add(datom);
  }
  [[nodiscard]] bool sound() const { return sound_; }
  [[nodiscard]] const Digest& digest() const { return digest_; }

 private:
  Order order_;
  Datoms last_;
  Digest digest_;
  bool sound_ = true;
};

Status compare_index(const Db& db, const Range& range, const Digest& logged,
                     const std::string& name) {
  HistoryChecker checker(range.order);
  VARVE_TRY(db.indexes().scan_all(range, {.history = true}).for_each([&](const Datom& datom) {
    checker.add(datom);
  }));
  if (!checker.sound()) return fail(Code::kDamaged, fmt::format("{} is out of order", name));
  if (checker.digest() == logged) return {};
  return fail(Code::kDamaged, fmt::format("the {} datoms of {} are not the log's {}",
                                          checker.digest().count, name, logged.count));
}

}  // namespace

Result<std::uint64_t> verify(const Database& database) {
  const Db& db = database.db;
  VARVE_ASSIGN(const LogDigests logged, digest_log(database));
  VARVE_TRY(compare_index(db, {Order::kEavt}, logged.visible, "EAVT"));
  VARVE_TRY(compare_index(db, {Order::kVaet}, logged.refs, "VAET"));
  for (const auto& [a, digest] : logged.attributes) {
    VARVE_TRY(compare_index(db, Range::attribute(a), digest, fmt::format("AEVT {}", raw(a))));
    if (!db.schema().in_avet(a)) continue;
    VARVE_TRY(compare_index(db, Range::between(a, {}, ValueView::top()), digest,
                            fmt::format("AVET {}", raw(a))));
  }
  return logged.visible.count;
}

}  // namespace varve::storage
