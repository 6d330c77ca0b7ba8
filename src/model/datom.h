#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/column.h"

namespace varve {

// One fact asserted or retracted. Its value is a view into the columns that it was read from.
struct Datom {
  EntityId e{};
  AttrId a{};
  ValueView v;
  T t = 0;
  bool added = true;

  friend bool operator==(const Datom&, const Datom&) = default;
};

// t and `added` in a word that sorts by t, a retraction first.
using Stamp = std::uint64_t;
constexpr Stamp make_stamp(T t, bool added) { return t << 1 | (added ? 1 : 0); }
constexpr T t_of(Stamp stamp) { return stamp >> 1; }
constexpr bool is_added(Stamp stamp) { return (stamp & 1) != 0; }

// Datoms as columns of equal length: a transaction, an index leaf, a batch of a scan.
struct Datoms {
  std::vector<EntityId> e;
  std::vector<AttrId> a;
  Column v;
  std::vector<Stamp> stamp;

  [[nodiscard]] std::size_t size() const { return e.size(); }
  [[nodiscard]] bool empty() const { return e.empty(); }
  Datom operator[](std::size_t row) const {
    return {e[row], a[row], v[row], t_of(stamp[row]), is_added(stamp[row])};
  }
  [[nodiscard]] std::size_t memory() const;

  void push_back(const Datom& datom) {
    e.push_back(datom.e);
    a.push_back(datom.a);
    v.push_back(datom.v);
    stamp.push_back(make_stamp(datom.t, datom.added));
  }
  void insert(std::size_t row, const Datom& datom);
  void append(const Datoms& other, std::size_t begin, std::size_t end);
  void append(const Datoms& other, std::span<const std::uint32_t> rows);
  void erase(std::size_t row);
  void clear();
  void reserve(std::size_t rows);
};

// A transaction's whole effect. Every datom changes something: an assertion was absent before and
// a retraction present, and no (e, a, v) occurs twice. The indexes rely on that.
struct Transaction {
  T t = 0;
  Millis instant = 0;
  // The first sequence of the user partition that is still unused afterwards.
  std::uint64_t next_entity = kFirstUserSequence;
  Datoms datoms;
};

}  // namespace varve
