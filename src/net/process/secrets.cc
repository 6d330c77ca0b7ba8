#include "net/process/secrets.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/limits.h"
#include "base/tcp.h"
#include "edn/syntax.h"

namespace varve::net {
namespace {

constexpr std::size_t kLongestSecret = 64 * kKiB;

Result<std::string> read_secret_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string text(kLongestSecret + 1, '\0');
  const ssize_t size = file ? read(file.number(), text.data(), text.size()) : -1;
  if (size < 0) {
    return fail(Code::kNotFound,
                "the server cannot read this secret: " + std::generic_category().message(errno),
                path);
  }
  text.resize(static_cast<std::size_t>(size));
  if (text.size() > kLongestSecret) {
    return fail(Code::kLimit, fmt::format("a secret takes at most {} bytes", kLongestSecret), path);
  }
  if (text.ends_with('\n')) text.resize(text.size() - (text.ends_with("\r\n") ? 2 : 1));
  return text;
}

}  // namespace

Result<std::string> read_secret(const std::string& reference) {
  const std::string name = reference.substr(reference.find(':') + 1);
  std::string secret;
  if (reference.starts_with("file:")) {
    VARVE_ASSIGN(secret, read_secret_file(name));
  } else if (const char* value = std::getenv(name.c_str())) {
    secret = value;
  } else {
    return fail(Code::kNotFound, "the server's environment has no variable " + name, {},
                "set it there, or use file:PATH");
  }
  if (edn::is_utf8(secret)) return secret;
  return fail(Code::kInvalid, "the secret is not UTF-8 text", reference);
}

}  // namespace varve::net
