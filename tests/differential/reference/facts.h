#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "differential/reference/values.h"

namespace varve::reference {

using Id = std::int64_t;

struct Fact {
  Id e = 0;
  Id a = 0;
  Form v;
  std::int64_t t = 0;
  bool added = true;

  friend auto operator<=>(const Fact&, const Fact&) = default;
};
using Facts = std::vector<Fact>;

// Facts grouped by each part, so that the reference copes with thousands of them.
class FactTable {
 public:
  using Group = std::vector<const Fact*>;

  explicit FactTable(Facts facts);
  FactTable(const FactTable&) = delete;
  FactTable& operator=(const FactTable&) = delete;

  [[nodiscard]] const Facts& all() const { return facts_; }
  [[nodiscard]] const Group& with_entity(Id e) const;
  [[nodiscard]] const Group& with_attribute(Id a) const;
  [[nodiscard]] const Group& with_value(const Form& v) const;

  // The values of `a` on `e`, in index order.
  [[nodiscard]] Forms values(Id e, Id a) const;
  // The entities that have `v` for `a`, in index order.
  [[nodiscard]] Forms holders(Id a, const Form& v) const;

 private:
  Facts facts_;
  std::map<Id, Group> by_entity_;
  std::map<Id, Group> by_attribute_;
  std::map<Form, Group> by_value_;
};

}  // namespace varve::reference
