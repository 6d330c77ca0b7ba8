#include "journal/node/folder.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "base/bytes.h"
#include "journal/node/frames.h"
#include "journal/record.h"
#include "journal/segment_writer.h"
#include "wire/qjournal.pb.h"

namespace varve::journal::node {
namespace {

constexpr std::string_view kProgressFile = "varve-progress";
constexpr std::string_view kCommittedFile = "committed-txid";
// The note is one frame, for its checksum, with this in place of an opcode.
constexpr std::uint8_t kProgressVersion = 1;
constexpr std::size_t kLargestSmallFile = 16384;

Result<std::string> read_small(FileSystem& fs, const std::string& path) {
  VARVE_ASSIGN(const auto file, fs.open(path, FileSystem::Mode::kRead));
  VARVE_ASSIGN(const std::uint64_t size, file->size());
  return file->read(0, std::min(size, kLargestSmallFile));
}

std::unexpected<Error> damaged_file(const std::string& path, std::string cause) {
  return fail(Code::kDamaged, std::move(cause), path,
              "move this journal's folder away, then restart and rebuild the node");
}

Status sign_lock(FileSystem& fs, const std::string& path) {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  VARVE_ASSIGN(const auto file, fs.open(path, FileSystem::Mode::kCreate));
  return file->write(0, fmt::format("{}@{}", ::getpid(), host.data()));
}

}  // namespace

Status Folder::lock() {
  if (lock_) return {};
  const std::string path = root_ + "/in_use.lock";
  VARVE_TRY(fs_.make_folder(root_));
  VARVE_ASSIGN(lock_, fs_.lock(path));
  // The name is only for people to read, and would make a simulated disk differ from run to run.
  if (&fs_ == &posix_file_system()) std::ignore = sign_lock(fs_, path);
  return {};
}

Result<std::optional<Version>> Folder::open() {
  close_notes();
  VARVE_TRY(settle_upgrade());
  VARVE_ASSIGN(auto version, read_version(current()));
  if (!version) return version;
  VARVE_TRY(fs_.make_folder(paxos()));
  // A process that was killed may have left names that can be seen but are not durable.
  VARVE_TRY(sync(root_));
  VARVE_TRY(sync(current()));
  VARVE_TRY(sync(paxos()));
  VARVE_TRY(remove_contents(downloads()));
  return version;
}

Result<bool> Folder::has_contents() {
  const auto names = fs_.list(current());
  if (!names && names.error().code == Code::kNotFound) return false;
  VARVE_TRY(names);
  // An interrupted format leaves these.
  return std::ranges::any_of(
      *names, [](const std::string& name) { return name != "paxos" && name != "VERSION.tmp"; });
}

Status Folder::format(const Version& version) {
  close_notes();
  VARVE_TRY(settle_upgrade());
  VARVE_TRY(fs_.make_folder(paxos()));
  VARVE_TRY(remove_file(current() + "/VERSION"));
  VARVE_TRY(sync(current()));
  VARVE_TRY(remove_contents(current()));
  VARVE_TRY(sync(current()));
  VARVE_TRY(fs_.make_folder(paxos()));
  return write_version(version);
}

Result<std::uint64_t> Folder::read_epoch(std::string_view name) {
  const std::string path = fmt::format("{}/{}", current(), name);
  const Result<std::string> text = read_small(fs_, path);
  if (!text && text.error().code == Code::kNotFound) return 0;
  VARVE_TRY(text);
  const Result<std::int64_t> epoch = stored_number(*text);
  if (!epoch) return damaged_file(path, epoch.error().cause);
  if (*epoch < 0) return damaged_file(path, "the epoch is negative");
  return *epoch;
}

Status Folder::write_epoch(std::string_view name, std::uint64_t epoch) {
  return replace_file(fs_, current(), std::string(name), fmt::format("{}\n", epoch));
}

Result<Acceptance> Folder::read_acceptance(LogIndex first) {
  const std::string path = fmt::format("{}/{}", paxos(), std::to_underlying(first));
  VARVE_ASSIGN(const std::string bytes, read_small(fs_, path));
  hadoop::hdfs::PersistedRecoveryPaxosData data;
  if (!data.ParsePartialFromString(std::string(ByteReader(bytes).sized())) ||
      !data.IsInitialized() || LogIndex{data.segmentstate().starttxid()} != first) {
    return damaged_file(path, "the record of an accepted recovery is damaged");
  }
  return Acceptance{.last = LogIndex{data.segmentstate().endtxid()},
                    .epoch = data.acceptedinepoch()};
}

Status Folder::write_acceptance(LogIndex first, Acceptance acceptance) {
  hadoop::hdfs::PersistedRecoveryPaxosData data;
  data.mutable_segmentstate()->set_starttxid(std::to_underlying(first));
  data.mutable_segmentstate()->set_endtxid(std::to_underlying(acceptance.last));
  data.mutable_segmentstate()->set_isinprogress(true);
  data.set_acceptedinepoch(acceptance.epoch);
  std::string bytes;
  put_sized(bytes, data.SerializeAsString());
  return replace_file(fs_, paxos(), std::to_string(std::to_underlying(first)), bytes + "\n");
}

Status Folder::remove_acceptance(LogIndex first) {
  VARVE_TRY(remove_file(fmt::format("{}/{}", paxos(), std::to_underlying(first))));
  return sync(paxos());
}

std::optional<Progress> Folder::read_progress() {
  const std::string bytes =
      read_small(fs_, fmt::format("{}/{}", current(), kProgressFile)).value_or("");
  const std::optional<Frame> frame = read_frame(bytes, LogIndex{}, LogIndex{UINT64_MAX});
  if (!frame || frame->opcode != kProgressVersion) return std::nullopt;
  ByteReader reader(frame->body);
  const Progress progress{.writer_epoch = reader.big_endian<std::uint64_t>(),
                          .first = LogIndex{reader.big_endian<std::uint64_t>()},
                          .last = frame->index,
                          .committed = reader.big_endian<std::int64_t>()};
  if (!reader.finished()) return std::nullopt;
  return noted_progress_ = progress;
}

void Folder::note_progress(const Progress& progress) {
  if (std::exchange(noted_progress_, progress) == progress) return;
  std::string body;
  put_big_endian(body, progress.writer_epoch);
  put_big_endian(body, std::to_underlying(progress.first));
  put_big_endian(body, progress.committed);
  std::string bytes;
  put_frame(bytes, {.opcode = kProgressVersion, .index = progress.last, .body = body});
  note(progress_file_, kProgressFile, bytes);
}

std::int64_t Folder::read_committed() {
  const std::string bytes =
      read_small(fs_, fmt::format("{}/{}", current(), kCommittedFile)).value_or("");
  ByteReader reader(bytes);
  const auto committed = reader.big_endian<std::int64_t>();
  return noted_committed_ = reader.finished() && committed >= 0 ? committed : kNoTxid;
}

void Folder::note_committed(std::int64_t committed) {
  if (std::exchange(noted_committed_, committed) == committed) return;
  std::string bytes;
  put_big_endian(bytes, committed);
  note(committed_file_, kCommittedFile, bytes);
}

Status Folder::forget_progress() {
  close_notes();
  VARVE_TRY(remove_file(fmt::format("{}/{}", current(), kProgressFile)));
  VARVE_TRY(remove_file(fmt::format("{}/{}", current(), kCommittedFile)));
  return sync(current());
}

Status Folder::remove_file(const std::string& path) {
  Status removed = fs_.remove(path);
  if (!removed && removed.error().code == Code::kNotFound) return {};
  return removed;
}

Status Folder::sync(const std::string& folder) { return unrepeatable(fs_.sync_folder(folder)); }

Result<std::optional<Version>> Folder::read_version(const std::string& folder) {
  const std::string path = folder + "/VERSION";
  const Result<std::string> text = read_small(fs_, path);
  if (!text && text.error().code == Code::kNotFound) return std::nullopt;
  VARVE_TRY(text);
  Result<Version> version = Version::parse(*text);
  if (!version) return damaged_file(path, version.error().cause);
  if (version->layout < kNewestLayout) {
    return fail(Code::kUnsupported, fmt::format("layout version {} is unknown", version->layout),
                path, "start the newer Varve that wrote it");
  }
  return *std::move(version);
}

Status Folder::write_version(const Version& version) {
  return replace_file(fs_, current(), "VERSION", version.text());
}

void Folder::note(std::unique_ptr<File>& file, std::string_view name, std::string_view bytes) {
  if (!file) {
    const std::string path = fmt::format("{}/{}", current(), name);
    auto opened = fs_.open(path, FileSystem::Mode::kWrite);
    if (!opened || (*opened)->size() != bytes.size()) {
      opened = fs_.open(path, FileSystem::Mode::kCreate);
    }
    if (!opened) return;
    file = *std::move(opened);
  }
  // Hadoop takes an empty file for no value, but refuses a short one.
  if (!file->write(0, bytes)) std::ignore = file->truncate(0);
}

void Folder::close_notes() {
  progress_file_.reset();
  committed_file_.reset();
  noted_progress_.reset();
  noted_committed_ = kNoTxid;
}

Status Folder::remove_contents(const std::string& folder) {
  const auto names = fs_.list(folder);
  if (!names && names.error().code == Code::kNotFound) return {};
  VARVE_TRY(names);
  for (const std::string& name : *names) {
    const std::string path = folder + "/" + name;
    if (name == "paxos") {
      VARVE_TRY(remove_contents(path));
      VARVE_TRY(sync(path));
    }
    VARVE_TRY(fs_.remove(path));
  }
  return {};
}

}  // namespace varve::journal::node
