#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/file_system.h"

namespace varve::blob {

// Immutable blobs under names that are never reused. A missing blob is Code::kNotFound.
// Threads: any.
class Store {
 public:
  virtual ~Store() = default;
  // Durable on return. After a failure or a crash the blob is whole or absent.
  virtual Status put(const std::string& name, std::string_view bytes) = 0;
  // Fewer than `size` bytes only at the end of the blob.
  virtual Result<std::string> read(const std::string& name, std::uint64_t offset,
                                   std::size_t size) = 0;
  virtual Result<std::uint64_t> size(const std::string& name) = 0;
  virtual Result<std::vector<std::string>> list() = 0;
  // Removing a missing blob succeeds.
  virtual Status remove(const std::string& name) = 0;
  // Where a person would find the blob, for an Error's place.
  [[nodiscard]] virtual std::string place_of(const std::string& name) const = 0;
};

// One file per blob in `folder`, which must exist. Opening writes nothing; the first put removes
// what an interrupted one left. `fs` must outlive the store.
std::unique_ptr<Store> folder_store(FileSystem& fs, std::string folder);

}  // namespace varve::blob
