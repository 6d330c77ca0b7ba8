#pragma once

#include <map>
#include <mutex>

#include "base/limits.h"
#include "blob/shelf.h"

namespace varve::test {

class MemoryStore : public blob::Store {
 public:
  Status put(const std::string& name, std::string_view bytes) override {
    const std::lock_guard lock(mutex_);
    blobs_[name] = bytes;
    return {};
  }
  Result<std::string> read(const std::string& name, std::uint64_t offset,
                           std::size_t size) override {
    const std::lock_guard lock(mutex_);
    const auto found = blobs_.find(name);
    if (found == blobs_.end()) return fail(Code::kNotFound, "no such blob", name);
    return found->second.substr(std::min(offset, found->second.size()), size);
  }
  Result<std::uint64_t> size(const std::string& name) override {
    VARVE_ASSIGN(const std::string bytes, read(name, 0, SIZE_MAX));
    return bytes.size();
  }
  Result<std::vector<std::string>> list() override {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> names;
    names.reserve(blobs_.size());
    for (const auto& [name, bytes] : blobs_) names.push_back(name);
    return names;
  }
  Status remove(const std::string& name) override {
    const std::lock_guard lock(mutex_);
    blobs_.erase(name);
    return {};
  }
  [[nodiscard]] std::string place_of(const std::string& name) const override { return name; }

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> blobs_;
};

inline std::shared_ptr<blob::Shelf> memory_shelf(std::size_t cache_bytes = 64 * kMiB,
                                                 const Clock& clock = system_clock()) {
  return std::make_shared<blob::Shelf>(std::make_unique<MemoryStore>(), cache_bytes, clock,
                                       system_random());
}

}  // namespace varve::test
