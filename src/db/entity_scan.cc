#include "db/entity_scan.h"

#include <algorithm>

namespace varve {

void sort_distinct(std::vector<EntityId>& entities) {
  if (!std::ranges::is_sorted(entities)) std::ranges::sort(entities);
  entities.erase(std::ranges::unique(entities).begin(), entities.end());
}

}  // namespace varve
