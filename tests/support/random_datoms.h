#pragma once

#include <fmt/format.h>

#include <random>
#include <string>
#include <vector>

#include "model/datom.h"

namespace varve::test {

// Of any type, with edge cases and shared prefixes. About `spread` of each type are possible.
inline Value random_value(std::mt19937_64& random, std::uint64_t spread) {
  const auto type = static_cast<ValueType>(1 + random() % raw(ValueType::kTuple));
  const std::uint64_t n = random() % spread;
  if (is_text(type)) {
    return {type,
            std::string(n % 4 * 5, n % 3 == 0 ? '\xff' : '\0') + (n > 0 ? std::to_string(n) : "")};
  }
  const std::int64_t word = n == 1   ? INT64_MIN
                            : n == 2 ? INT64_MAX
                                     : static_cast<std::int64_t>(n) - 5;
  return Value(ValueView(type, word));
}

inline Datoms random_datoms(std::mt19937_64& random, std::size_t size, T t) {
  Datoms datoms;
  for (std::size_t row = 0; row < size; ++row) {
    datoms.push_back({entity_id(Partition::kUser, random() % 50),
                      static_cast<AttrId>(100 + random() % 4), random_value(random, 30), t,
                      random() % 3 != 0});
  }
  return datoms;
}

// For comparing, and for reading in a failure.
inline std::string describe(const Datom& datom) {
  const std::string value = is_text(datom.v.type()) ? fmt::format("<{}>", datom.v.text())
                                                    : std::to_string(datom.v.word());
  return fmt::format("[{} {} {} {} {} {}]", raw(datom.e), raw(datom.a), type_name(datom.v.type()),
                     value, datom.t, datom.added);
}

inline std::vector<std::string> describe(const Datoms& datoms) {
  std::vector<std::string> rows;
  rows.reserve(datoms.size());
  for (std::size_t row = 0; row < datoms.size(); ++row) rows.push_back(describe(datoms[row]));
  return rows;
}

}  // namespace varve::test
