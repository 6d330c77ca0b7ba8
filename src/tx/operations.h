#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/value.h"

namespace varve::tx {

// Until they are resolved, tempids are entity ids of a partition that no database has.
inline constexpr std::uint64_t kFirstTempid = std::uint64_t{1} << 62;
constexpr bool is_tempid(EntityId e) { return raw(e) >= kFirstTempid; }
constexpr bool is_tempid(ValueView v) {
  return v.type() == ValueType::kRef && is_tempid(v.as_ref());
}
constexpr EntityId tempid_at(std::size_t index) { return EntityId{kFirstTempid + index}; }
constexpr std::size_t index_of(EntityId tempid) { return raw(tempid) - kFirstTempid; }

// Each is judged against the database before the transaction, so their order never matters.
enum class Action : std::uint8_t {
  kAdd,
  kRetract,
  kExpect,         // refuses the transaction unless the value is v, or absent if v is nil
  kRetractAll,     // every value of a on e that the transaction does not add; ignores v
  kRetractEntity,  // likewise for e, its components and the refs to them; ignores a and v
  kDrop,           // one stored fact, unless the transaction adds it
};

struct Operation {
  EntityId e{};
  AttrId a{};
  Value v;
  Action action = Action::kAdd;
  std::uint32_t origin = 0;  // the form or row that it came from
};

// What a transaction asks for. Whoever fills it vouches that every attribute is in the schema,
// every value has its attribute's type, and every id is allocated, a tempid or the transaction's.
struct Operations {
  std::vector<Operation> list;
  // Each tempid's name, if the result is to report it.
  std::vector<std::optional<std::string>> tempids;
  // Tells in a refusal where an origin is, if set.
  std::function<void(Error& refusal, std::uint32_t origin)> locate;

  EntityId add_tempid(std::optional<std::string> name = {}) {
    tempids.push_back(std::move(name));
    return tempid_at(tempids.size() - 1);
  }
};

}  // namespace varve::tx
