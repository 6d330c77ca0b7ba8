#include "blob/shared_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <functional>
#include <tuple>
#include <type_traits>

#include "blob/names.h"

namespace varve::blob {
namespace {

constexpr Millis kSweepInterval = Millis{3600} * 1000;
// Far longer than a put takes, and than the servers' clocks differ. A writer that was slower still
// finds its file gone, and its put fails.
constexpr Millis kAbandonedAfter = 24 * kSweepInterval;

std::string draft_name(Millis begun, std::uint64_t nonce) {
  return fmt::format("put-{}-{:016x}{}", begun, nonce, kTemporarySuffix);
}

bool is_abandoned_draft(std::string_view name, Millis now) {
  constexpr std::string_view kStart = "put-";
  if (!name.starts_with(kStart) || !name.ends_with(kTemporarySuffix)) return false;
  Millis begun = now;
  std::from_chars(name.data() + kStart.size(), name.data() + name.size(), begun);
  return begun < now - kAbandonedAfter;
}

// It keeps no file open. A descriptor would hide another server's removal or replacement of the
// file, hold on to its space, and go stale on NFS.
class SharedFolder final : public Store {
 public:
  SharedFolder(FileSystem& fs, std::string folder, const Clock& clock, Random& random)
      : fs_(fs), folder_(std::move(folder)), clock_(clock), random_(random) {}

  Status put(const std::string& name, std::string_view bytes) override {
    VARVE_TRY(check_blob_name(name, folder_));
    sweep();
    const std::string draft = place_of(draft_name(clock_.now(), random_.next()));
    Status status = write_synced(fs_, draft, bytes);
    if (status) status = fs_.rename(draft, place_of(name));
    if (status) return never_missing(fs_.sync_folder(folder_));
    std::ignore = fs_.remove(draft);  // the first failure is the one to report
    status.error().place = place_of(name);
    return never_missing(std::move(status));
  }

  Result<std::string> read(const std::string& name, std::uint64_t offset,
                           std::size_t size) override {
    return with_file(name, [&](const File& file) { return file.read(offset, size); });
  }

  Result<std::uint64_t> size(const std::string& name) override {
    return with_file(name, [](const File& file) { return file.size(); });
  }

  Result<std::vector<std::string>> list() override {
    VARVE_ASSIGN(auto names, never_missing(fs_.list(folder_)));
    std::erase_if(names, std::not_fn(can_name_blob));
    return names;
  }

  Status remove(const std::string& name) override {
    VARVE_TRY(check_blob_name(name, folder_));
    Status status = fs_.remove(place_of(name));
    if (!status && status.error().code != Code::kNotFound) return status;
    return never_missing(fs_.sync_folder(folder_));
  }

  [[nodiscard]] std::string place_of(const std::string& name) const override {
    return folder_ + "/" + name;
  }

 private:
  // For calls that cannot miss a blob, only the folder or a draft.
  template <typename V>
  static Result<V> never_missing(Result<V> result) {
    if (result || result.error().code != Code::kNotFound) return result;
    result.error().code = Code::kUnavailable;
    result.error().remedy = "check that the store's folder is mounted";
    return result;
  }

  // After a failure the listing decides whether the blob is missing. That tells it from a missing
  // folder and from a stale handle, and makes an NFS client drop what it remembers of the names.
  template <typename Use>
  std::invoke_result_t<Use, const File&> with_file(const std::string& name, const Use& use) {
    VARVE_TRY(check_blob_name(name, folder_));
    const auto attempt = [&]() -> std::invoke_result_t<Use, const File&> {
      VARVE_ASSIGN(const auto file, fs_.open(place_of(name), FileSystem::Mode::kRead));
      return use(*file);
    };
    if (auto first = attempt()) return first;
    VARVE_ASSIGN(const auto names, list());
    if (std::ranges::binary_search(names, name)) return attempt();
    return fail(Code::kNotFound, "there is no such file", place_of(name));
  }

  // What cannot be removed now is tried again later, or by another server.
  void sweep() {
    Millis due = next_sweep_;
    const Millis elapsed = clock_.elapsed();
    if (elapsed < due || !next_sweep_.compare_exchange_strong(due, elapsed + kSweepInterval))
      return;
    for (const std::string& name : fs_.list(folder_).value_or(std::vector<std::string>())) {
      if (is_abandoned_draft(name, clock_.now())) std::ignore = fs_.remove(place_of(name));
    }
  }

  FileSystem& fs_;
  std::string folder_;
  const Clock& clock_;
  Random& random_;
  std::atomic<Millis> next_sweep_ = 0;
};

}  // namespace

std::unique_ptr<Store> shared_folder_store(FileSystem& fs, std::string folder, const Clock& clock,
                                           Random& random) {
  return std::make_unique<SharedFolder>(fs, std::move(folder), clock, random);
}

}  // namespace varve::blob
