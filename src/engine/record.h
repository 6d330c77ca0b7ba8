#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/error.h"
#include "journal/journal.h"
#include "storage/checkpoint.h"

namespace varve::engine {

// Builds a journal record: a list of changes that take effect together.
class Record {
 public:
  Record();

  // Transaction 0 creates the database.
  Record& transaction(DatabaseId id, const Transaction& transaction);
  // Creates the database from stored parts.
  Record& root(DatabaseId id, const storage::Root& root);
  Record& drop(DatabaseId id);
  // A stored run, in place of those that it covers.
  Record& run(DatabaseId id, const index::RunRef& run);
  Record& cursor(DatabaseId id, std::string_view name, const std::optional<std::string>& value);
  // Stands for all records through `position`. It is alone in its record.
  Record& checkpoint(journal::LogIndex position, const storage::CheckpointRef& checkpoint);
  // Blobs that may now be removed.
  Record& garbage(const blob::Names& names);

  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

struct CheckpointRecord {
  journal::LogIndex position{};
  storage::CheckpointRef checkpoint;
};

// Fails with Code::kUnsupported, and no place, on a record of another version.
Status check_record_version(std::string_view record);

// Nothing if the record is another kind.
std::optional<CheckpointRecord> checkpoint_in(std::string_view record, blob::Shelf& shelf);

// Makes a record's changes to `roots`, and adds their ids to `changed`. Errors have no place.
Status fold_record(std::string_view record, storage::Roots& roots, std::set<DatabaseId>& changed,
                   blob::Shelf& shelf);

}  // namespace varve::engine
