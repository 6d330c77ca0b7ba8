#include "auth/rights.h"

#include <algorithm>

namespace varve::auth {

Right Principal::right_on(std::string_view database) const {
  const auto granted = [this](std::string_view name) {
    const auto found = grants.find(name);
    return found == grants.end() ? Right::kNone : found->second;
  };
  return std::max(granted(database), granted(kEveryDatabase));
}

}  // namespace varve::auth
