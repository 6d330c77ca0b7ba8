#include "model/datom.h"

#include <algorithm>

namespace varve {

std::size_t Datoms::memory() const {
  return e.capacity() * sizeof(EntityId) + a.capacity() * sizeof(AttrId) + v.memory() +
         stamp.capacity() * sizeof(Stamp);
}

void Datoms::insert(std::size_t row, const Datom& datom) {
  const auto at = static_cast<std::ptrdiff_t>(row);
  e.insert(e.begin() + at, datom.e);
  a.insert(a.begin() + at, datom.a);
  v.insert(row, datom.v);
  stamp.insert(stamp.begin() + at, make_stamp(datom.t, datom.added));
}

void Datoms::append(const Datoms& other, std::size_t begin, std::size_t end) {
  e.insert(e.end(), other.e.data() + begin, other.e.data() + end);
  a.insert(a.end(), other.a.data() + begin, other.a.data() + end);
  v.append(other.v, begin, end);
  stamp.insert(stamp.end(), other.stamp.data() + begin, other.stamp.data() + end);
}

void Datoms::append(const Datoms& other, std::span<const std::uint32_t> rows) {
  const auto has_gap = [](std::uint32_t row, std::uint32_t next) { return next != row + 1; };
  if (!rows.empty() && std::ranges::adjacent_find(rows, has_gap) == rows.end()) {
    return append(other, rows.front(), rows.back() + std::size_t{1});
  }
  const auto gather = [rows](auto& to, const auto& from) {
    to.resize(to.size() + rows.size());
    auto* next = to.data() + to.size() - rows.size();
    for (const std::uint32_t row : rows) *next++ = from[row];
  };
  gather(e, other.e);
  gather(a, other.a);
  v.append(other.v, rows);
  gather(stamp, other.stamp);
}

void Datoms::erase(std::size_t row) {
  const auto at = static_cast<std::ptrdiff_t>(row);
  e.erase(e.begin() + at);
  a.erase(a.begin() + at);
  v.erase(row);
  stamp.erase(stamp.begin() + at);
}

void Datoms::clear() {
  e.clear();
  a.clear();
  v.clear();
  stamp.clear();
}

void Datoms::reserve(std::size_t rows) {
  e.reserve(rows);
  a.reserve(rows);
  v.reserve(rows);
  stamp.reserve(rows);
}

}  // namespace varve
