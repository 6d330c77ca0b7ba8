#include "cli/stores.h"

#include <filesystem>

#include "blob/disk_cache.h"
#include "blob/shared_folder.h"
#include "net/s3/store.h"

namespace varve::cli {
namespace {

struct KnownStore {
  std::unique_ptr<blob::Store> store;
  std::string identity;
};

// Not "s3:/bucket", whose writer believes that the data leaves this machine.
bool is_folder_path(const std::string& url) {
  return !url.empty() && !url.contains("://") && !url.starts_with("s3:");
}

Result<KnownStore> open_bucket(const std::string& url) {
  VARVE_ASSIGN(const net::s3::Config config, net::s3::configure(url));
  return KnownStore{std::make_unique<net::s3::Store>(config), config.bucket_url + config.prefix};
}

Result<KnownStore> open_shared_folder(const std::string& path) {
  if (!is_folder_path(path)) {
    return fail(Code::kInvalid, "a store is a folder or an S3 bucket", {},
                "give a folder's path, or s3://bucket/prefix");
  }
  // A missing folder may be a mount that has failed, so it is not made.
  if (const auto names = posix_file_system().list(path); !names) {
    return fail(names.error().code, names.error().cause, path,
                "check its path or mount; a new cluster needs `varve cluster init`");
  }
  std::error_code error;
  const std::string real_path = std::filesystem::canonical(path, error);
  return KnownStore{
      blob::shared_folder_store(posix_file_system(), path, system_clock(), system_random()),
      error ? path : real_path};
}

}  // namespace

Result<std::unique_ptr<blob::Store>> open_store(const std::string& url,
                                                const std::optional<std::string>& cache_folder,
                                                std::uint64_t cache_bytes) {
  VARVE_ASSIGN(KnownStore opened,
               net::s3::is_url(url) ? open_bucket(url) : open_shared_folder(url));
  if (!cache_folder) return std::move(opened.store);
  if (cache_folder->empty()) return fail(Code::kInvalid, "the cache folder's name is empty");
  return blob::with_disk_cache(std::move(opened.store), posix_file_system(),
                               {*cache_folder + "/blob-cache", opened.identity, cache_bytes});
}

Result<std::unique_ptr<blob::Store>> make_store(const std::string& url) {
  if (is_folder_path(url)) VARVE_TRY(posix_file_system().make_folder(url));
  return open_store(url);
}

Result<transfer::BackupTarget> open_backup_target(const std::string& url,
                                                  transfer::BackupTarget::Access access) {
  if (is_folder_path(url)) return transfer::BackupTarget::open(posix_file_system(), url, access);
  if (!net::s3::is_url(url)) {
    return fail(Code::kInvalid, "backups are kept in a folder or an S3 bucket", url,
                "give a folder's path, or s3://bucket/prefix");
  }
  VARVE_ASSIGN(net::s3::Config config, net::s3::configure(url));
  config.prefix += "blobs/";  // as in a folder, so that one can be copied to the other
  auto store = std::make_unique<net::s3::Store>(std::move(config));
  auto claim = [bucket = store.get()](const std::string& name) { return bucket->claim(name); };
  return transfer::BackupTarget(std::move(store), url, claim);
}

}  // namespace varve::cli
