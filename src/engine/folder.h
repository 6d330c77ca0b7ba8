#pragma once

#include <memory>
#include <string>

#include "base/error.h"
#include "blob/shelf.h"
#include "engine/options.h"
#include "journal/journal.h"

namespace varve::engine {

// A data folder, locked, with nothing read from its journal or store yet.
struct Folder {
  std::string path;
  std::unique_ptr<FileLock> lock;
  std::unique_ptr<journal::Journal> journal;
  std::shared_ptr<blob::Shelf> shelf;
  // Whether it has its format file, which is written once the journal has its first record.
  bool established = false;

  static Result<Folder> open(const std::string& path, const Options& options);
  Status establish(FileSystem& fs);
  [[nodiscard]] std::string journal_path() const { return path + "/journal"; }
};

}  // namespace varve::engine
