#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "duplication/apps.h"
#include "duplication/records.h"
#include "duplication/shipper.h"
#include "duplication/site.h"

namespace varve::duplication {

// Pegasus's rules for a source's duplications, on the catalog. It ships nothing itself.
// Calls are those of proto/varve_duplication.proto. Threads: any.
class Control {
 public:
  // What the duplication's shipper knows, if one is at work.
  using Reports = std::function<std::optional<Report>(const Key&)>;

  Control(const Site& site, Reports reports) : site_(site), reports_(std::move(reports)) {}

  Result<v1::AddDuplicationResponse> add(const v1::AddDuplicationRequest& request);
  Result<v1::ModifyDuplicationResponse> modify(const v1::ModifyDuplicationRequest& request);
  // What it gives as confirmed is stored first, so that no later answer is lower.
  Result<v1::QueryDuplicationResponse> query(const v1::QueryDuplicationRequest& request);
  Result<v1::SyncDuplicationsResponse> sync(const v1::SyncDuplicationsRequest& request);

  v1::DuplicationEntry entry_of(const Duplication& duplication);

 private:
  Result<v1::QueryDuplicationResponse> describe(const std::string& database);

  const Site& site_;
  Reports reports_;
  std::mutex mutex_;  // for changes
  std::int32_t removed_dupid_ = 0;
};

}  // namespace varve::duplication
