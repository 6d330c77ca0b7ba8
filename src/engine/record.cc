#include "engine/record.h"

#include <fmt/format.h>

#include "log/record.h"

namespace varve::engine {
namespace {

constexpr std::uint8_t kVersion = 1;
constexpr std::size_t kUsualBytes = 250;

// The numbers are stored.
enum class Change : std::uint8_t {
  kTransaction = 1,
  kRoot = 2,
  kDrop = 3,
  kRun = 4,
  kCursor = 5,
  kCheckpoint = 6,
  kGarbage = 7,
};

void begin_change(std::string& out, Change change, DatabaseId id) {
  put_byte(out, raw(change));
  put_big_endian(out, raw(id));
}

CheckpointRecord read_checkpoint_change(ByteReader& in, blob::Shelf& shelf) {
  return {journal::LogIndex{in.varint()},
          {shelf.hold(std::string(in.sized())), blob::read_block_ref(in)}};
}

bool fold_transaction(ByteReader& in, log::Log& log) {
  const Transaction transaction = log::read_transaction(in);
  if (!in.ok() || transaction.t != log.end()) return false;
  log.append(transaction);
  return true;
}

void fold_cursor(ByteReader& in, storage::Cursors& cursors) {
  const std::string name(in.sized());
  if (in.byte() == 0) {
    cursors.erase(name);
  } else {
    cursors[name] = in.sized();
  }
}

// False if the change is unknown, or does not follow from `roots`.
bool fold_change(ByteReader& in, storage::Roots& roots, std::set<DatabaseId>& changed,
                 blob::Shelf& shelf) {
  const auto change = static_cast<Change>(in.byte());
  const DatabaseId id{in.big_endian<std::uint64_t>()};
  changed.insert(id);
  switch (change) {
    case Change::kTransaction:
      return fold_transaction(in, roots[id].log);
    case Change::kRoot:
      return roots.emplace(id, storage::read_root(in, shelf)).second;
    case Change::kDrop:
      return roots.erase(id) == 1;
    case Change::kRun: {
      index::RunRef run = index::read_run_ref(in);
      return in.ok() && roots.contains(id) && roots[id].replace(std::move(run));
    }
    case Change::kCursor:
      if (!roots.contains(id)) return false;
      fold_cursor(in, roots[id].cursors);
      return true;
    case Change::kCheckpoint:
      read_checkpoint_change(in, shelf);
      return true;
    case Change::kGarbage:
      blob::read_names(in);
      return true;
  }
  return false;
}

}  // namespace

Record::Record() {
  bytes_.reserve(kUsualBytes);
  put_byte(bytes_, kVersion);
}

Record& Record::transaction(DatabaseId id, const Transaction& transaction) {
  begin_change(bytes_, Change::kTransaction, id);
  log::put_transaction(bytes_, transaction);
  return *this;
}

Record& Record::root(DatabaseId id, const storage::Root& root) {
  begin_change(bytes_, Change::kRoot, id);
  storage::put_root(bytes_, root);
  return *this;
}

Record& Record::drop(DatabaseId id) {
  begin_change(bytes_, Change::kDrop, id);
  return *this;
}

Record& Record::run(DatabaseId id, const index::RunRef& run) {
  begin_change(bytes_, Change::kRun, id);
  index::put_run_ref(bytes_, run);
  return *this;
}

Record& Record::cursor(DatabaseId id, std::string_view name,
                       const std::optional<std::string>& value) {
  begin_change(bytes_, Change::kCursor, id);
  put_sized(bytes_, name);
  put_byte(bytes_, value ? 1 : 0);
  if (value) put_sized(bytes_, *value);
  return *this;
}

Record& Record::checkpoint(journal::LogIndex position, const storage::CheckpointRef& checkpoint) {
  begin_change(bytes_, Change::kCheckpoint, {});
  put_varint(bytes_, raw(position));
  put_sized(bytes_, checkpoint.blob->name());
  blob::put_block_ref(bytes_, checkpoint.block);
  return *this;
}

Record& Record::garbage(const blob::Names& names) {
  begin_change(bytes_, Change::kGarbage, {});
  blob::put_names(bytes_, names);
  return *this;
}

Status check_record_version(std::string_view record) {
  const std::uint8_t version = ByteReader(record).byte();
  if (version == kVersion) return {};
  return fail(Code::kUnsupported, fmt::format("its format is version {}", version), {},
              "open the folder with a newer Varve");
}

std::optional<CheckpointRecord> checkpoint_in(std::string_view record, blob::Shelf& shelf) {
  ByteReader in(record);
  if (in.byte() != kVersion || in.byte() != raw(Change::kCheckpoint)) return std::nullopt;
  in.bytes(sizeof(DatabaseId));
  CheckpointRecord found = read_checkpoint_change(in, shelf);
  return in.finished() ? std::optional(std::move(found)) : std::nullopt;
}

Status fold_record(std::string_view record, storage::Roots& roots, std::set<DatabaseId>& changed,
                   blob::Shelf& shelf) {
  VARVE_TRY(check_record_version(record));
  ByteReader in(record.substr(sizeof kVersion));
  while (!in.rest().empty()) {
    if (!fold_change(in, roots, changed, shelf)) in.reject();
  }
  if (!in.ok()) return fail(Code::kDamaged, "it does not follow from the records before it");
  return {};
}

}  // namespace varve::engine
