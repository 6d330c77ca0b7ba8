#include "cli/options/sync_key.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/limits.h"
#include "base/tcp.h"
#include "cli/input/input.h"
#include "cli/output/output.h"
#include "cli/text.h"

namespace varve::cli {
namespace {

// A secret may be any bytes, so it is not read as text.
Result<std::string> read_key_bytes(const std::string& path) {
  constexpr std::size_t kLargest = 64 * kKiB;
  const auto failure = [] {
    return fail(errno == ENOENT ? Code::kNotFound : Code::kIo,
                "cannot read the key: " + std::generic_category().message(errno));
  };
  const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return failure();
  std::string key;
  std::array<char, 4096> piece{};
  while (key.size() <= kLargest) {
    const ssize_t size = ::read(file.number(), piece.data(), piece.size());
    if (size == 0) return key;
    if (size < 0) return failure();
    key.append(piece.data(), size);
  }
  return fail(Code::kLimit, "it is too large for a key", {}, "check that this is the right file");
}

}  // namespace

Result<std::string> parse_jwt_algorithm(std::string_view text) {
  for (const std::string family : {"HS", "RS", "ES"}) {
    for (const char* bits : {"256", "384", "512"}) {
      if (lower_case(text) == lower_case(family + bits)) return family + bits;
    }
  }
  return fail(Code::kInvalid, quote(text) + " is not an algorithm that Varve accepts", {},
              "use HS, RS or ES, then 256, 384 or 512");
}

Result<auth::JwtKey> load_jwt_key(auth::JwtSettings settings, const std::string& path) {
  VARVE_ASSIGN(settings.key, placed(read_key_bytes(path), file_label(path)));
  if (settings.algorithm.starts_with("HS") && settings.key.ends_with('\n')) {
    settings.key.resize(settings.key.size() - (settings.key.ends_with("\r\n") ? 2 : 1));
  }
  if (settings.algorithm.starts_with("HS") &&
      settings.key.find_last_not_of(" \t\r\n") + 1 < settings.key.size()) {
    tell("warning: " + file_label(path) +
         ": the secret ends in white space, which counts as part of it");
  }
  return placed(auth::JwtKey::load(settings), file_label(path));
}

}  // namespace varve::cli
