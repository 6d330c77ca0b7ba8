#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/ids.h"
#include "storage/index_policy.h"

namespace varve::blob {
class Blob;
}

namespace varve::engine {

// A database at one position, as a root and the blobs that it reaches. It has no cursors.
struct Image {
  struct File {
    std::string name;
    std::uint64_t size = 0;
  };

  DatabaseId id{};
  Position position;
  Millis instant = 0;  // of the last transaction
  storage::IndexPolicy policy;
  std::string root;  // as storage::put_root writes it
  std::vector<File> files;
};

// Ownership: it keeps the image's blobs from garbage collection, and may outlive the engine.
struct HeldImage {
  Image image;
  std::map<std::string, std::shared_ptr<const blob::Blob>> blobs;
};

// A database to create from an image. None of it is trusted.
struct Restore {
  std::string database;
  const Image& image;
  // Called only for the files that are needed, one at a time.
  std::function<Result<std::string>(const Image::File&)> read;
  // It ends with the last transaction that is beyond neither.
  T last = UINT64_MAX;
  Millis latest = INT64_MAX;
};

}  // namespace varve::engine
