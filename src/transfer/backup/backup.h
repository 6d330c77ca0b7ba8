#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/error.h"
#include "transfer/backup/manifest.h"

namespace varve::engine {
class Engine;
}

namespace varve::transfer {

// A backup that can be read, wherever it is: in an engine, in a target, or across a connection.
// Threads: one.
class Backup {
 public:
  explicit Backup(Manifest manifest) : manifest_(std::move(manifest)) {}
  virtual ~Backup() = default;

  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  // One of the manifest's files, whole. It is verified where it is stored, and whoever stores it
  // next must verify it again.
  virtual Result<std::string> read(const BackupFile& file) = 0;

 private:
  Manifest manifest_;
};

// The database as it is now. Its blobs are safe from garbage collection while this lives.
Result<std::unique_ptr<Backup>> open_backup(engine::Engine& engine, const std::string& database);

// Told of each file once it has been dealt with. An error stops the work.
using OnFile = std::function<Status(const BackupFile&)>;

}  // namespace varve::transfer
