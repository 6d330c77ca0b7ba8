#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/cancellation.h"
#include "base/error.h"
#include "db/db.h"
#include "edn/form.h"
#include "engine/image.h"
#include "engine/options.h"
#include "engine/write.h"
#include "log/feed.h"
#include "storage/index_policy.h"

namespace varve::engine {

// One database at a moment when all of it was durable. It never changes.
struct Snapshot {
  DatabaseId id{};
  Db db;
  std::shared_ptr<const log::Log> log;  // through db.basis(); read it with log::Feed
  T index_basis = 0;                    // the last t that stored runs cover
};
using SnapshotPtr = std::shared_ptr<const Snapshot>;

// Counted since the engine opened, or in a cluster mostly since its term began.
struct Statistics {
  std::uint64_t epoch = 0;
  std::uint64_t transactions = 0;  // refused ones too
  std::uint64_t refusals = 0;
  std::uint64_t queued_writes = 0;
  std::uint64_t journal_syncs = 0;
  std::uint64_t indexing_runs = 0;
  std::uint64_t checkpoints = 0;
  std::uint64_t gc_runs = 0;
  std::uint64_t swept_blobs = 0;
  std::uint64_t cached_bytes = 0;
  std::string trouble;  // why writes or background work are failing; empty if they are not
};

// Texts by their names.
using Definitions = std::map<std::string, std::string, std::less<>>;
// Given a definition's text, or nothing if there is none, leaves there what it should be.
using DefinitionEdit = std::function<Status(std::optional<std::string>& text)>;

// Calls its function until it is destroyed, which waits for a call in progress.
class Watch {
 public:
  virtual ~Watch() = default;
};

// Every database in one folder, with the only right to write there; or those of a cluster (see
// replica.h), where a change fails with Code::kNoLeader unless this server leads.
//
// Whatever a call reports, a refusal too, was durable when it returned. A name that is no
// database's gives Code::kNotFound, unless the call says otherwise.
// Ownership: snapshots stay readable after the engine is gone. Threads: any.
class Engine {
 public:
  // Fails with Code::kBusy if another engine has the folder.
  static Result<std::unique_ptr<Engine>> open(const std::string& folder,
                                              const Options& options = {});
  // Calls close().
  ~Engine();
  // Answers the queued writes, refuses later ones, and leaves the journal finalized.
  Status close();

  // False if the name is taken. `schema` is a vector of attribute maps.
  Result<bool> create_database(const std::string& name, const edn::Form& schema);
  // False if there is none.
  Result<bool> delete_database(const std::string& name);
  // The fork's basis; nothing if `target` is taken.
  Result<std::optional<T>> fork_database(const std::string& name, const std::string& target,
                                         std::optional<T> as_of);
  // The database as it is now, for a backup. It works on a full or failed disk too.
  Result<HeldImage> image(std::string_view name);
  // Creates the database, whole and verified or not at all, and returns its basis. Fails with
  // Code::kConflict if the name is taken.
  Result<T> restore_database(const Restore& restore, const Cancellation& stop);
  // Sorted.
  [[nodiscard]] std::vector<std::string> list_databases() const;

  // It includes every write that has been answered. Cheap, and never waits for a commit.
  [[nodiscard]] Result<SnapshotPtr> snapshot(std::string_view name) const;

  // Commits independent transactions in order, and waits. If nothing else is being written, the
  // work is done on the calling thread, with one sync for all of them.
  Receipts transact(std::vector<Write> writes);
  Result<Receipt> transact(Write write);
  // The same without waiting. Calls commit in the order made. `done` is called once, on any
  // thread and perhaps before submit returns; it must be quick, and must not wait for the engine.
  // A lone write commits on the thread that `lend` offers, which saves waking two.
  void submit(std::vector<Write> writes, std::function<void(Receipts)> done, Lend lend = nullptr);

  // Calls `changed` after the database's snapshot has changed, and when it is deleted. It runs on
  // the committing thread, so it should only wake someone up. A watch may outlive the engine.
  Result<std::unique_ptr<Watch>> watch(std::string_view name, std::function<void()> changed);

  // Writes every committed transaction to stored runs, and returns the index basis.
  Result<T> index_now(const std::string& name);
  [[nodiscard]] Result<storage::IndexPolicy> index_policy(std::string_view name) const;
  // Durably changes the policy by `edit`, and returns the new one.
  Result<storage::IndexPolicy> set_index_policy(
      const std::string& name, const std::function<void(storage::IndexPolicy&)>& edit);

  // A definition is a follower's settings: UTF-8 text in the catalog, which keeps every version, so
  // it must hold no secret. `kind` keeps the names of sinks, say, apart from others. Definitions go
  // with their database, and neither a fork nor a backup has them. `edit` must be quick.
  Status edit_definition(const std::string& name, const std::string& kind,
                         const std::string& definition, const DefinitionEdit& edit);
  [[nodiscard]] Result<Definitions> definitions(std::string_view name, std::string_view kind) const;

  // Definitions that belong to no database, such as tokens. `edit` changes any number at once.
  Status edit_server_definitions(const std::string& kind,
                                 const std::function<Status(Definitions&)>& edit);
  [[nodiscard]] Definitions server_definitions(std::string_view kind) const;
  // Changes, at the latest, when a change to any definition is answered. Cheap.
  [[nodiscard]] std::uint64_t catalog_version() const;

  // A cursor is a follower's durable note of its progress. Only its last value is kept, it has no
  // t, and it goes with its database. Setting it to nothing removes it.
  Status set_cursor(const std::string& name, const std::string& cursor,
                    std::optional<std::string> value);
  [[nodiscard]] Result<std::optional<std::string>> cursor(std::string_view name,
                                                          std::string_view cursor) const;

  // Moves the journal's contents to the store, and purges it.
  Status checkpoint();
  // Removes the blobs that have been unreachable for `retention` (by default the option's) and
  // that no snapshot reads, and returns how many.
  Result<std::uint64_t> collect_garbage(std::optional<Millis> retention = {});
  // Does the background work that is due. Only needed without Options::threads.
  Status maintain();

  // Which of this engine's spells as the writer this is, from 1; 0 while it only follows. A change
  // means that another server may have written meanwhile. On a folder it is always 1.
  [[nodiscard]] std::uint64_t term() const;
  // Returns once it is known that, at some moment after the call began, this was the writer and
  // its snapshots lacked no acknowledged write.
  Status confirm();

  [[nodiscard]] Statistics statistics() const;
  [[nodiscard]] const Options& options() const;

 private:
  friend class Mirror;
  friend class Replica;
  struct Parts;
  explicit Engine(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace varve::engine
