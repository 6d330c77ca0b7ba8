#include "transfer/backup/backup.h"

#include "blob/shelf.h"
#include "engine/engine.h"

namespace varve::transfer {
namespace {

class LiveBackup final : public Backup {
 public:
  LiveBackup(const std::string& database, Millis now, engine::HeldImage held)
      : Backup({database, now, std::move(held.image)}), blobs_(std::move(held.blobs)) {}

  Result<std::string> read(const BackupFile& file) override {
    return blobs_.at(file.name)->read_whole();
  }

 private:
  std::map<std::string, blob::BlobPtr> blobs_;
};

}  // namespace

Result<std::unique_ptr<Backup>> open_backup(engine::Engine& engine, const std::string& database) {
  VARVE_ASSIGN(engine::HeldImage held, engine.image(database));
  return std::make_unique<LiveBackup>(database, engine.options().clock->now(), std::move(held));
}

}  // namespace varve::transfer
