#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "db/stats.h"

namespace varve {

// The samples that all versions of one database share. Threads: any.
class StatsCache {
 public:
  Result<std::shared_ptr<const AttributeStats>> get(const index::Indexes& indexes, AttrId a);

 private:
  std::mutex mutex_;
  std::map<AttrId, std::shared_ptr<const AttributeStats>> known_;
};

}  // namespace varve
