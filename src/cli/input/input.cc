#include "cli/input/input.h"

#include <iconv.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/limits.h"
#include "cli/text.h"
#include "edn/syntax.h"

namespace varve::cli {
namespace {

std::unexpected<Error> input_failed(const std::string& path) {
  return fail(errno == ENOENT ? Code::kNotFound : Code::kIo,
              "cannot read it: " + std::generic_category().message(errno), file_label(path));
}

class Decoder {
 public:
  // The UTF-8 for as much as can be decoded so far. Empty `bytes` end the input.
  Result<std::string> decode(std::string_view bytes) {
    held_ += bytes;
    if (!started_) {
      const bool may_be_mark = held_ == "\xff" || held_ == "\xfe" || held_ == "\xef" ||
                               held_ == edn::kByteOrderMark.substr(0, 2);
      if (may_be_mark && !bytes.empty()) return std::string();
      VARVE_TRY(start());
    }
    return converter_ ? convert(bytes.empty()) : std::exchange(held_, {});
  }

 private:
  Status start() {
    started_ = true;
    if (held_.starts_with(edn::kByteOrderMark)) held_.erase(0, edn::kByteOrderMark.size());
    const bool utf16 = held_.starts_with("\xff\xfe") || held_.starts_with("\xfe\xff");
    const bool has_null = held_.substr(0, 4).contains('\0');
    if (!utf16 && !has_null) return {};
    if (!utf16 || held_.starts_with(std::string_view("\xff\xfe\0\0", 4))) return unreadable();
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(converter) == -1) return unreadable();
    converter_.reset(converter);
    return {};
  }

  Result<std::string> convert(bool last) {
    std::string text(2 * held_.size(), '\0');
    char* from = held_.data();
    char* to = text.data();
    std::size_t left = held_.size();
    std::size_t room = text.size();
    iconv(converter_.get(), &from, &left, &to, &room);
    // Less than one character may wait for the rest of it.
    if (left > (last ? 0 : 3)) return unreadable();
    held_.erase(0, held_.size() - left);
    text.resize(text.size() - room);
    return text;
  }

  static std::unexpected<Error> unreadable() {
    return fail(Code::kInvalid, "this is not text in UTF-8, or in UTF-16 with a byte order mark",
                {}, "save it as UTF-8");
  }

  bool started_ = false;
  std::string held_;
  std::unique_ptr<void, int (*)(iconv_t)> converter_{nullptr, iconv_close};
};

// Waits for bytes, while watching `stop`. Zero at the end.
Result<std::size_t> read_some(int descriptor, std::string& buffer, const std::string& path,
                              const Cancellation& stop) {
  constexpr int kPatienceMillis = 100;
  while (!stop.cancelled()) {
    pollfd wanted{.fd = descriptor, .events = POLLIN};
    if (poll(&wanted, 1, kPatienceMillis) <= 0) continue;
    const ssize_t size = read(descriptor, buffer.data(), buffer.size());
    if (size >= 0) return static_cast<std::size_t>(size);
    if (errno != EINTR && errno != EAGAIN) return input_failed(path);
  }
  return fail(Code::kCancelled, "interrupted");
}

}  // namespace

Status stream_text(const std::string& path, const std::function<Status(const Chunk&)>& take,
                   const Cancellation& stop) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      path == "-" ? nullptr : std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file && path != "-") return input_failed(path);
  const int descriptor = file ? fileno(file.get()) : STDIN_FILENO;
  struct stat facts{};
  if (fstat(descriptor, &facts) != 0) return input_failed(path);

  Decoder decoder;
  std::string buffer(kMiB, '\0');
  const auto total = static_cast<double>(facts.st_size);
  double done = 0;
  while (true) {
    VARVE_ASSIGN(const std::size_t size, read_some(descriptor, buffer, path, stop));
    VARVE_ASSIGN(const std::string text,
                 placed(decoder.decode({buffer.data(), size}), file_label(path)));
    done += static_cast<double>(size);
    VARVE_TRY(take({text, done < total ? std::optional(done / total) : std::nullopt}));
    if (size == 0) return {};
  }
}

Result<std::string> read_text(const std::string& path) {
  constexpr std::size_t kLargest = 32 * kMiB;
  std::string text;
  const auto take = [&](const Chunk& chunk) -> Status {
    text += chunk.text;
    if (text.size() <= kLargest) return {};
    return fail(Code::kLimit, "it is larger than 32 MiB", file_label(path),
                "check that this is the right file");
  };
  VARVE_TRY(stream_text(path, take, Cancellation()));
  return text;
}

std::string file_label(const std::string& path) { return path == "-" ? "standard input" : path; }

}  // namespace varve::cli
