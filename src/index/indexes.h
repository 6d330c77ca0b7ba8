#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/cow.h"
#include "base/error.h"
#include "index/cursor.h"
#include "index/range.h"
#include "model/schema.h"

namespace varve::index {

class Run;
using RunPtr = std::shared_ptr<const Run>;

// Which datoms a scan shows.
struct View {
  T first = 0;          // those stated at or after this t
  T last = UINT64_MAX;  // as things stood after this t
  bool history = false;
};

// All four indexes of one database: runs that cover consecutive ranges of t, of which the newest,
// the memtable, is still growing.
// Ownership: copies are cheap and share what has not changed. Threads: share a const one freely.
class Indexes {
 public:
  // Before transaction 0.
  Indexes();
  // `runs` is oldest first, and begins at transaction 0.
  explicit Indexes(std::vector<RunPtr> runs);
  Indexes(const Indexes& other);
  Indexes(Indexes&& other) noexcept;
  Indexes& operator=(const Indexes& other);
  Indexes& operator=(Indexes&& other) noexcept;
  ~Indexes();

  [[nodiscard]] T last_t() const { return last_t_; }

  // A history view leaves out what `schema` marks :db/noHistory.
  [[nodiscard]] Cursor scan(const Range& range, const View& view, const Schema& schema) const;
  // The same, whatever :db/noHistory says.
  [[nodiscard]] Cursor scan_all(const Range& range, const View& view) const;
  [[nodiscard]] Result<std::uint64_t> estimate(const Range& range, const View& view) const;
  // About `windows` evenly spaced stretches of up to `rows` datoms, from the attribute's AEVT.
  // Some may have been retracted since.
  [[nodiscard]] Result<std::vector<Datoms>> sample(AttrId a, std::size_t windows,
                                                   std::size_t rows) const;

  // Adds the next transaction, in memory. `schema` is the one that holds after it.
  void apply(const Transaction& transaction, const Schema& schema);

  // Every run but the memtable, oldest first.
  [[nodiscard]] std::span<const RunPtr> runs() const { return *runs_; }
  // Null while no transaction has followed the last run.
  [[nodiscard]] const Run* memtable() const;
  // Ends the memtable, which becomes the last of runs().
  void freeze();
  // Puts `run` in place of those that together cover the same transactions.
  void replace(const RunPtr& run);

 private:
  void add_run(RunPtr run);
  [[nodiscard]] std::vector<const Run*> all_runs() const;

  std::shared_ptr<const std::vector<RunPtr>> runs_;
  Cow<Run> memtable_;
  T last_t_ = 0;
};

}  // namespace varve::index
