#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace varve {

// Errors carry the path as their place: kNotFound, kNoSpace, or else kIo.
// Threads: reads from any thread; the rest from one at a time.
class File {
 public:
  virtual ~File() = default;
  // Fewer than `size` bytes only at the end of the file.
  virtual Result<std::string> read(std::uint64_t offset, std::size_t size) const = 0;
  // A failed write may have stored any prefix.
  virtual Status write(std::uint64_t offset, std::string_view bytes) = 0;
  virtual Status truncate(std::uint64_t size) = 0;
  // Makes contents and size durable. Until then they may reach the disk in any order or not at all.
  virtual Status sync() = 0;
  virtual Result<std::uint64_t> size() const = 0;
};

// Released on destruction, or when the process ends.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

// A created, renamed or removed name is durable only after sync_folder on its parent.
// Threads: any.
class FileSystem {
 public:
  enum class Mode : std::uint8_t { kRead, kWrite, kCreate /* or empty an existing file */ };

  virtual ~FileSystem() = default;
  virtual Result<std::unique_ptr<File>> open(const std::string& path, Mode mode) = 0;
  // Replaces `to` atomically. A folder can be renamed too, if `to` is free.
  virtual Status rename(const std::string& from, const std::string& to) = 0;
  // Gives a file a second name, which must be free.
  virtual Status link(const std::string& from, const std::string& to) = 0;
  // A file, or an empty folder.
  virtual Status remove(const std::string& path) = 0;
  // The names in a folder, sorted.
  virtual Result<std::vector<std::string>> list(const std::string& folder) = 0;
  // Creates the folder and its missing parents, durably.
  virtual Status make_folder(const std::string& folder) = 0;
  virtual Status sync_folder(const std::string& folder) = 0;
  // Fails with kBusy while anyone else, in this process or another, holds it.
  virtual Result<std::unique_ptr<FileLock>> lock(const std::string& path) = 0;
};

FileSystem& posix_file_system();

Result<std::string> read_file(FileSystem& fs, const std::string& path);
// Creates or overwrites a file, and syncs its contents but not its name.
Status write_synced(FileSystem& fs, const std::string& path, std::string_view contents);

inline constexpr std::string_view kTemporarySuffix = ".tmp";

// Durably gives `folder/name` these contents. After a crash or a failure it has the old ones or
// the new. A crash may also leave a file of that name plus kTemporarySuffix.
Status replace_file(FileSystem& fs, const std::string& folder, const std::string& name,
                    std::string_view contents);

}  // namespace varve
