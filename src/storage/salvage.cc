#include "storage/salvage.h"

#include <algorithm>
#include <set>

#include "index/run.h"
#include "log/feed.h"
#include "log/gap.h"

namespace varve::storage {
namespace {

template <typename V>
Result<bool> was_readable(const Result<V>& read) {
  if (read || is_unreadable(read.error())) return read.has_value();
  return std::unexpected(read.error());
}

class Salvager {
 public:
  Salvager(const Database& database, blob::Shelf& shelf, const Cancellation& stop)
      : database_(database), shelf_(shelf), stop_(stop), end_(database.indexed_end()) {}

  Result<log::Log> run(T from) {
    if (from > 0) skip_to(from);
    for (const log::Chunk& chunk : database_.log.chunks()) {
      if (chunk.end > saved_.end() && saved_.end() < end_) VARVE_TRY(take_chunk(chunk));
    }
    VARVE_TRY(take_pages(end_));
    if (log::is_gap(saved_.chunks().back())) VARVE_TRY(restate_last());
    return saved_;
  }

 private:
  void skip_to(T end) {
    const auto chunks = saved_.chunks();
    const bool widens = !chunks.empty() && log::is_gap(chunks.back());
    saved_.adopt({widens ? chunks.back().first : saved_.end(), end});
  }

  Status take_chunk(const log::Chunk& chunk) {
    if (stop_.cancelled()) return fail(Code::kCancelled, "the salvage was stopped");
    const T end = std::min(chunk.end, end_);
    if (log::is_gap(chunk)) {
      skip_to(end);
      return {};
    }
    for (const blob::BlobPtr& blob : chunk.blobs) {
      VARVE_ASSIGN(const bool sound, was_readable(blob->read_whole()));
      if (!sound) return take_pages(end);
    }
    saved_.adopt({saved_.end(), end, chunk.blobs, chunk.directory});
    return {};
  }

  Status take_pages(T end) {
    while (saved_.end() < end) {
      log::ChunkWriter writer(shelf_);
      T t = saved_.end();
      for (log::Feed feed(database_.log, t, log::Hidden::kIncluded); t < end; ++t) {
        const Result<const Transaction*> transaction = feed.next();
        VARVE_ASSIGN(const bool readable, was_readable(transaction));
        if (!readable) break;
        VARVE_TRY(writer.add(**transaction));
      }
      if (t > saved_.end()) {
        VARVE_ASSIGN(log::Chunk chunk, writer.finish());
        saved_.adopt(std::move(chunk));
      } else {
        VARVE_ASSIGN(const T resumed, next_readable(t, end));
        skip_to(resumed);
      }
    }
    return {};
  }

  // Strides and then bisects, since each try may be a slow read that fails.
  [[nodiscard]] Result<T> next_readable(T bad, T good) const {
    for (T stride = 1; good - bad > 1;) {
      const T t = bad + std::min(stride, (good - bad) / 2);
      VARVE_ASSIGN(const bool readable, was_readable(database_.log.page(t, blob::Caching::kKeep)));
      (readable ? good : bad) = t;
      if (!readable) stride *= 2;
    }
    return good;
  }

  // Opening a database reads the last transaction of its runs. Only for the newest does the
  // database know all that goes with the datoms.
  Status restate_last() {
    const Db& db = database_.db;
    if (db.basis() + 1 != end_) return fail(Code::kBusy, "indexing has not caught up");
    Transaction last = {db.basis(), db.instant(), db.next_entity()};
    // Retractions first, so that whoever folds it in order ends with the new values.
    for (const bool added : {false, true}) {
      VARVE_TRY(for_each_stated(db, last.t, last.t, [&](const Datom& datom) {
        if (datom.added == added) last.datoms.push_back(datom);
      }));
    }
    log::ChunkWriter writer(shelf_);
    VARVE_TRY(writer.add(last));
    VARVE_ASSIGN(log::Chunk chunk, writer.finish());
    saved_ = last.t == 0 ? log::Log() : saved_.through(last.t - 1);
    saved_.adopt(std::move(chunk));
    return {};
  }

  const Database& database_;
  blob::Shelf& shelf_;
  const Cancellation& stop_;
  const T end_;
  log::Log saved_;
};

}  // namespace

Status for_each_stated(const Db& db, T first, T last,
                       const std::function<void(const Datom&)>& visit) {
  std::set<AttrId> attributes;
  const auto note = [&](const index::Run& run) {
    for (const index::Run::Entry& entry : run.contents().attributes) attributes.insert(entry.a);
  };
  for (const index::RunPtr& run : db.indexes().runs()) note(*run);
  if (const index::Run* memtable = db.indexes().memtable()) note(*memtable);
  for (const AttrId a : attributes) {
    VARVE_TRY(
        db.indexes().scan_all(index::Range::attribute(a), {first, last, true}).for_each(visit));
  }
  return {};
}

Result<log::Log> salvage_log(const Database& database, T from, blob::Shelf& shelf,
                             const Cancellation& stop) {
  return Salvager(database, shelf, stop).run(from);
}

}  // namespace varve::storage
