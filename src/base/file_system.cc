#include "base/file_system.h"

#include <tuple>

namespace varve {

Result<std::string> read_file(FileSystem& fs, const std::string& path) {
  VARVE_ASSIGN(const auto file, fs.open(path, FileSystem::Mode::kRead));
  VARVE_ASSIGN(const std::uint64_t size, file->size());
  return file->read(0, size);
}

Status write_synced(FileSystem& fs, const std::string& path, std::string_view contents) {
  VARVE_ASSIGN(const auto file, fs.open(path, FileSystem::Mode::kCreate));
  VARVE_TRY(file->write(0, contents));
  return file->sync();
}

Status replace_file(FileSystem& fs, const std::string& folder, const std::string& name,
                    std::string_view contents) {
  const std::string path = folder + "/" + name;
  const std::string temporary = path + std::string(kTemporarySuffix);
  Status status = write_synced(fs, temporary, contents);
  if (status) status = fs.rename(temporary, path);
  if (status) return fs.sync_folder(folder);
  std::ignore = fs.remove(temporary);  // the first failure is the one to report
  return status;
}

}  // namespace varve
