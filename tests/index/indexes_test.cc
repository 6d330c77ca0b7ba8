// Random histories, stored and merged at random, against a plain list of their events.
#include "index/indexes.h"

#include <gtest/gtest.h>

#include <map>

#include "index/manifest.h"
#include "index/probe.h"
#include "index/run_writer.h"
#include "support/expect.h"
#include "support/memory_store.h"
#include "support/random_datoms.h"

namespace varve::test {
namespace {

using index::Order;
using index::Range;
using index::View;
using Rows = std::vector<std::string>;

// The built-in schema indexes the first, and not the second. The third is hidden.
constexpr std::array kAttributes = {builtin::kTxInstant, builtin::kDoc, builtin::kRequestKey};

auto sort_key(Order order, EntityId e, AttrId a, ValueView v) {
  const bool by_value = order == Order::kAvet || order == Order::kVaet;
  return by_value ? std::tuple(v, raw(a), raw(e), 0U, ValueView())
                  : std::tuple(ValueView(), 0U, raw(e), raw(a), v);
}

class Trial {
 public:
  Trial(std::uint64_t seed, std::uint64_t spread) : random_(seed), spread_(spread) {}

  void transact(std::size_t size) {
    Transaction transaction{.t = next_t_++};
    std::set<std::string> touched;
    for (std::size_t i = 0; i < size; ++i) {
      const Value fresh = value();
      Datom datom = {entity(), attribute(), fresh, 0};
      if (!events_.empty() && random_() % 2 == 0) datom = events_[random_() % events_.size()];
      const std::string fact = describe({datom.e, datom.a, datom.v});
      if (!touched.insert(fact).second) continue;
      const bool added = present_.insert(fact).second || present_.erase(fact) == 0;
      transaction.datoms.push_back({datom.e, datom.a, datom.v, transaction.t, added});
    }
    indexes.apply(transaction, schema_);
    events_.append(transaction.datoms, 0, transaction.datoms.size());
  }

  // Stores some consecutive runs as one, and opens that anew.
  void store_some(std::size_t leaf_rows) {
    indexes.freeze();
    auto runs = indexes.runs();
    runs = runs.subspan(random_() % runs.size());
    runs = runs.first(1 + random_() % runs.size());
    const auto run = must(index::write_run(runs, schema_, *shelf_, {.leaf_rows = leaf_rows}));
    indexes.replace(must(index::open_run(index::ref_of(*run), *shelf_)));
  }

  // As a fork does.
  void rewind() {
    indexes.freeze();
    const T last = random_() % next_t_;
    std::vector<index::RunPtr> runs;
    for (const auto& run : indexes.runs()) {
      if (run->first() <= last) runs.push_back(run->capped(std::min(last, run->last())));
    }
    indexes = index::Indexes(runs);
    while (!events_.empty() && t_of(events_.stamp.back()) > last) events_.erase(events_.size() - 1);
    next_t_ = last + 1;
    present_.clear();
    for (std::size_t row = 0; row < events_.size(); ++row) {
      const std::string fact = describe({events_.e[row], events_.a[row], events_.v[row]});
      if (!present_.insert(fact).second) present_.erase(fact);
    }
  }

  // One cursor, sought again and again, sometimes before it has finished.
  void check_scans() {
    const auto order = static_cast<Order>(random_() % 4);
    const AttrId a = attribute();
    const View view = {random_() % 2 == 0 ? 0 : random_() % next_t_,
                       random_() % 2 == 0 ? UINT64_MAX : random_() % next_t_, random_() % 3 == 0};
    std::optional<index::Cursor> cursor;
    for (int round = 0; round < 5; ++round) {
      const Value low = order == Order::kVaet ? Value(ValueView::ref(entity())) : value();
      const Value high = random_() % 2 == 0 ? low : value();
      const Range range = random_range(order, a, low, high);
      cursor ? cursor->seek(range) : void(cursor = indexes.scan(range, view, schema_));
      if (random_() % 5 == 0) {
        must(cursor->next());
        continue;
      }
      Rows rows;
      must(cursor->for_each([&](const Datom& datom) { rows.push_back(describe(datom)); }));
      ASSERT_EQ(rows, expected(range, view))
          << "order " << int{raw(order)} << ", view " << view.first << " " << view.last << " "
          << view.history;
    }
  }

  // Returns how many found something without leaving it to a scan.
  int check_probes() {
    const View view = {random_() % 3 != 0 ? 0 : random_() % next_t_,
                       random_() % 2 == 0 ? UINT64_MAX : random_() % next_t_, random_() % 9 == 0};
    index::Probe probe(indexes, view);
    int answered = 0;
    for (int round = 0; round < 12; ++round) {
      const Value fresh = value();
      Datom datom = {entity(), attribute(), fresh, 0};
      if (!events_.empty() && random_() % 4 != 0) datom = events_[random_() % events_.size()];
      const std::array ranges = {Range::entity(datom.e), Range::values(datom.e, datom.a),
                                 Range::holders(datom.a, datom.v)};
      const auto found = must(round % 3 == 0   ? probe.entity(datom.e)
                              : round % 3 == 1 ? probe.values(datom.e, datom.a)
                                               : probe.holders(datom.a, datom.v));
      if (!found) continue;
      const auto fact = [](const auto& of) { return describe({of.e, of.a, of.v}); };
      Rows rows;
      for (const index::Key& key : *found) rows.push_back(fact(key));
      Rows scanned;
      must(indexes.scan(ranges[round % 3], view, schema_).for_each([&](const Datom& shown) {
        scanned.push_back(fact(shown));
      }));
      EXPECT_EQ(rows, scanned) << "round " << round;
      answered += rows.empty() ? 0 : 1;
    }
    return answered;
  }

  // The trees' counts are exact where no run holds more than it shows.
  void check_counts() {
    const auto order = static_cast<Order>(random_() % 4);
    const Value low = value();
    const Value high = value();
    const Range range = random_range(order, attribute(), low, high);
    for (const View view : {View(), View{.history = true}}) {
      ASSERT_EQ(must(indexes.estimate(range, view)), expected(range, view).size());
    }
  }

  std::uint64_t below(std::uint64_t n) { return random_() % n; }

  index::Indexes indexes;

 private:
  EntityId entity() { return EntityId{1 + random_() % spread_}; }
  AttrId attribute() { return kAttributes[random_() % kAttributes.size()]; }
  Value value() {
    if (random_() % 200 == 0)
      return {ValueType::kString, std::string(20'000, 'x') + std::to_string(random_() % 4)};
    return random_() % 3 == 0 ? Value(ValueView::ref(entity())) : random_value(random_, spread_);
  }

  Range random_range(Order order, AttrId a, ValueView low, ValueView high) {
    const bool whole = random_() % 3 == 0;
    if (order == Order::kAvet) {
      return whole ? Range::between(a, {}, ValueView::top()) : Range::between(a, low, high);
    }
    if (order == Order::kAevt) return whole ? Range::attribute(a) : Range::values(entity(), a);
    if (whole) return {order};
    return {order, {entity(), attribute(), low}, {entity(), attribute(), high}};
  }

  [[nodiscard]] Rows expected(const Range& range, const View& view) const {
    const auto key = [&](const auto& of) { return sort_key(range.order, of.e, of.a, of.v); };
    const bool one_attribute = range.order == Order::kAevt || range.order == Order::kAvet;
    std::vector<Datom> events;
    for (std::size_t row = 0; row < events_.size(); ++row) {
      const Datom datom = events_[row];
      if (one_attribute ? datom.a != range.from.a : is_hidden(datom.a)) continue;
      if (range.order == Order::kVaet && datom.v.type() != ValueType::kRef) continue;
      if (datom.t > view.last || key(datom) < key(range.from) || key(datom) > key(range.to))
        continue;
      events.push_back(datom);
    }
    std::ranges::stable_sort(events, {}, key);
    Rows rows;
    for (std::size_t i = 0; i < events.size(); ++i) {
      const bool last = i + 1 == events.size() || key(events[i]) != key(events[i + 1]);
      if (events[i].t < view.first || !(view.history || (last && events[i].added))) continue;
      rows.push_back(describe(events[i]));
    }
    return rows;
  }

  std::mt19937_64 random_;
  std::uint64_t spread_;
  Schema schema_;
  std::shared_ptr<blob::Shelf> shelf_ = memory_shelf(256 * kKiB);
  Datoms events_;
  std::set<std::string> present_;
  T next_t_ = 0;
};

TEST(Indexes, AgreeWithAListOfEvents) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Trial trial(seed, 2 + seed % 6 * 4);
    const bool rewinds = seed % 2 == 1;
    for (int step = 0; step < 30 && !HasFailure(); ++step) {
      trial.transact(trial.below(40));
      if (trial.below(6) == 0) trial.indexes.freeze();
      if (trial.below(5) == 0) trial.store_some(2 + trial.below(12));
      if (rewinds && trial.below(12) == 0) trial.rewind();
      trial.check_scans();
      if (!rewinds) trial.check_counts();
    }
  }
}

TEST(Indexes, ProbesAgreeWithScans) {
  int answered = 0;
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Trial trial(seed, 4 + seed % 6 * 40);
    for (int step = 0; step < 24 && !HasFailure(); ++step) {
      trial.transact(trial.below(60));
      if (trial.below(6) == 0) trial.indexes.freeze();
      if (trial.below(5) == 0) trial.store_some(2 + trial.below(seed % 3 == 0 ? 300 : 30));
      if (seed % 2 == 1 && trial.below(12) == 0) trial.rewind();
      answered += trial.check_probes();
    }
  }
  EXPECT_GT(answered, 1000);
}

TEST(Indexes, ProbesFindNumbersHoweverTheyAreSpread) {
  std::mt19937_64 random(1);
  const Schema schema;
  Transaction transaction;
  std::map<std::int64_t, std::size_t> holders;
  for (std::uint64_t e = 1; e <= 3000; ++e) {
    const auto word = static_cast<std::int64_t>(random()) >> (random() % 64);
    transaction.datoms.push_back({EntityId{e * e}, builtin::kTxInstant, ValueView::instant(word)});
    ++holders[word];
  }
  index::Indexes indexes;
  indexes.apply(transaction, schema);
  indexes.freeze();
  const auto shelf = memory_shelf();
  indexes.replace(must(index::write_run(indexes.runs(), schema, *shelf, {.leaf_rows = 100})));

  index::Probe probe(indexes, {});
  const auto count = [&](ValueView v) {
    return must(probe.holders(builtin::kTxInstant, v)).value().size();
  };
  for (std::size_t row = 0; row < transaction.datoms.size(); ++row) {
    const Datom datom = transaction.datoms[row];
    const std::int64_t word = datom.v.word();
    ASSERT_EQ(count(datom.v), holders[word]);
    ASSERT_EQ(count(ValueView::instant(word ^ 1)), holders[word ^ 1]);
    ASSERT_EQ(count(ValueView::integer(word)), 0U);
    const auto keys = must(probe.entity(datom.e)).value();
    ASSERT_TRUE(keys.size() == 1 && keys[0].v == datom.v);
    ASSERT_TRUE(must(probe.entity(EntityId{raw(datom.e) + 1})).value().empty());
  }
}

TEST(Indexes, DeepMemtablesAgreeToo) {
  for (std::uint64_t seed = 0; seed < 2; ++seed) {
    Trial trial(seed, 40 + seed * 1000);
    for (int step = 0; step < 40; ++step) trial.transact(600);
    for (int round = 0; round < 6; ++round) {
      trial.check_scans();
      trial.check_counts();
    }
    trial.store_some(500);
    for (int round = 0; round < 12; ++round) trial.check_scans();
    for (int round = 0; round < 12; ++round) trial.check_probes();
  }
}

TEST(Indexes, LargeTransactionsAgreeToo) {
  Trial trial(1, 3000);
  for (const std::size_t size : {50, 34'000, 50, 30'000}) trial.transact(size);
  ASSERT_EQ(trial.indexes.runs().size(), 4U);
  for (int round = 0; round < 6; ++round) {
    trial.check_scans();
    trial.check_counts();
    if (round % 2 == 1) trial.store_some(index::kLeafRows);
  }
}

TEST(Indexes, ACopyNeverChanges) {
  Trial trial(7, 30);
  std::vector<Trial> copies;
  for (int step = 0; step < 40; ++step) {
    trial.transact(60);
    if (step % 15 == 14) trial.store_some(2 + trial.below(12));
    if (step % 4 == 0) copies.push_back(trial);
  }
  for (Trial& copy : copies) {
    for (int round = 0; round < 4; ++round) copy.check_scans();
  }
}

TEST(Indexes, CopiesThatPartSortTheirOwnValues) {
  const Schema schema;
  const auto state = [&](index::Indexes& indexes, T t, std::string_view text) {
    Transaction transaction{.t = t};
    transaction.datoms.push_back({EntityId{7 + t}, builtin::kDoc, ValueView::string(text), t});
    indexes.apply(transaction, schema);
  };
  const auto by_value = [&](const index::Indexes& indexes) {
    Rows texts;
    must(indexes.scan(Range::between(builtin::kDoc, {}, ValueView::top()), {}, schema)
             .for_each([&](const Datom& datom) { texts.emplace_back(datom.v.text()); }));
    return texts;
  };
  index::Indexes dropped;
  state(dropped, 0, "m");
  index::Indexes kept = dropped;
  state(dropped, 1, "a");
  state(kept, 1, "z");
  EXPECT_EQ(by_value(dropped), (Rows{"a", "m"}));
  EXPECT_EQ(by_value(kept), (Rows{"m", "z"}));
}

}  // namespace
}  // namespace varve::test
