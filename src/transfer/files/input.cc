#include "transfer/files/input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace varve::transfer::files {
namespace {

std::unexpected<Error> system_failure(std::string_view doing, std::string place,
                                      std::string remedy = {}) {
  const int number = errno;
  Code code = number == ENOENT ? Code::kNotFound : Code::kIo;
  if (number == ENOSPC) code = Code::kNoSpace;
  return fail(code, fmt::format("cannot {}: {}", doing, std::generic_category().message(number)),
              std::move(place), std::move(remedy));
}

bool write_fully(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace

Input::Input(std::string name, int descriptor, Progress progress)
    : name_(std::move(name)), descriptor_(descriptor), progress_(std::move(progress)) {}

Input::~Input() { ::close(descriptor_); }

Result<std::unique_ptr<Input>> Input::open(const std::string& path, Progress progress) {
  const bool piped = path == "-";
  const std::string name = piped ? "standard input" : path;
  const int descriptor = piped ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                               : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return system_failure("open it", name);
  std::unique_ptr<Input> input(new Input(name, descriptor, std::move(progress)));
  VARVE_ASSIGN(const Stamp found, input->stamp());
  if (piped || !found.regular) VARVE_TRY(input->spool());
  VARVE_ASSIGN(input->opened_, input->stamp());
  return input;
}

Result<Input::Stamp> Input::stamp() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) return system_failure("examine it", name_);
  return Stamp{.size = static_cast<std::uint64_t>(status.st_size),
               .seconds = status.st_mtim.tv_sec,
               .nanoseconds = status.st_mtim.tv_nsec,
               .regular = S_ISREG(status.st_mode)};
}

Status Input::spool() {
  const auto cannot_copy = [&] {
    return system_failure("copy it to a temporary file", name_,
                          "set TMPDIR to a folder with room for it");
  };
  const char* folder = std::getenv("TMPDIR");
  std::string path =
      fmt::format("{}/varve-import-XXXXXX", folder != nullptr && *folder != 0 ? folder : "/tmp");
  const int copy = ::mkostemp(path.data(), O_CLOEXEC);
  if (copy < 0) return cannot_copy();
  ::unlink(path.c_str());
  const Input original(name_, std::exchange(descriptor_, copy), {});
  std::string buffer(kBlockBytes, '\0');
  while (const ssize_t count = ::read(original.descriptor_, buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) return system_failure("read it", name_);
    if (count > 0 && !write_fully(copy, {buffer.data(), static_cast<std::size_t>(count)}))
      return cannot_copy();
    if (progress_) VARVE_TRY(progress_(0, 0));
  }
  return {};
}

Status Input::read_block(std::size_t index, std::string& out) {
  const std::uint64_t offset = std::min<std::uint64_t>(index * kBlockBytes, opened_.size);
  out.resize(std::min<std::uint64_t>(kBlockBytes, opened_.size - offset));
  if (out.empty()) return {};
  std::size_t filled = 0;
  while (filled < out.size()) {
    const ssize_t count = ::pread(descriptor_, out.data() + filled, out.size() - filled,
                                  static_cast<off_t>(offset + filled));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return system_failure("read it", name_);
    if (count > 0) filled += static_cast<std::size_t>(count);
  }
  // The stamp catches a change before any of it is read, and the digest one that the stamp missed.
  VARVE_ASSIGN(const Stamp now, stamp());
  const std::uint64_t digest = XXH3_64bits(out.data(), filled);
  if (index == digests_.size()) digests_.push_back(digest);
  if (now != opened_ || filled < out.size() || digests_[index] != digest) {
    return fail(Code::kConflict, "the file changed while it was being read", name_,
                "import it again once nothing is writing to it");
  }
  const std::uint64_t done = offset + filled;
  if (progress_ && (done % kMiB == 0 || done == opened_.size)) return progress_(done, opened_.size);
  return {};
}

void ByteStream::EndInflater::operator()(z_stream_s* stream) const {
  inflateEnd(stream);
  delete stream;
}

Result<std::string_view> ByteStream::next() {
  if (!inflater_) {
    VARVE_TRY(input_.read_block(next_block_++, block_));
    if (next_block_ > 1 || !block_.starts_with("\x1f\x8b")) return block_;
    VARVE_TRY(start_inflater());
  }
  return inflate_block();
}

Status ByteStream::start_inflater() {
  constexpr int kGzipWindowBits = 16 + MAX_WBITS;
  inflater_.reset(new z_stream{});
  if (inflateInit2(inflater_.get(), kGzipWindowBits) != Z_OK) {
    return fail(Code::kLimit, "there is no memory to unpack it", input_.name());
  }
  inflater_->next_in = reinterpret_cast<Bytef*>(block_.data());
  inflater_->avail_in = static_cast<uInt>(block_.size());
  unpacked_.resize(kBlockBytes);
  return {};
}

Result<std::string_view> ByteStream::inflate_block() {
  z_stream& stream = *inflater_;
  stream.next_out = reinterpret_cast<Bytef*>(unpacked_.data());
  stream.avail_out = static_cast<uInt>(unpacked_.size());
  while (stream.avail_out > 0) {
    if (stream.avail_in == 0) {
      VARVE_TRY(input_.read_block(next_block_++, block_));
      if (block_.empty() && !within_member_) break;
      stream.next_in = reinterpret_cast<Bytef*>(block_.data());
      stream.avail_in = static_cast<uInt>(block_.size());
    }
    const int outcome = inflate(&stream, Z_NO_FLUSH);
    within_member_ = outcome != Z_STREAM_END;
    if (outcome == Z_STREAM_END) {
      inflateReset(&stream);  // another member may follow
    } else if (outcome != Z_OK) {
      return fail(Code::kInvalid,
                  fmt::format("its gzip data is damaged: {}",
                              stream.msg != nullptr ? stream.msg : "it is cut short"),
                  input_.name(), "fetch or compress the file again");
    }
  }
  return std::string_view(unpacked_).substr(0, unpacked_.size() - stream.avail_out);
}

}  // namespace varve::transfer::files
