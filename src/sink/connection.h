#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/error.h"
#include "base/limits.h"

// All that sinks need of the world outside the engine.
namespace varve::sink {

inline constexpr std::size_t kFrameHeader = 4;
inline constexpr std::size_t kMaxFrameBytes = kGiB;

// A frame is a little-endian length and a message.
inline void put_frame_header(std::string& out, std::size_t size) {
  const auto length = static_cast<std::uint32_t>(size);
  out.append(reinterpret_cast<const char*>(&length), kFrameHeader);
}

// The length of the first frame's message; nothing until its header is whole.
inline std::optional<std::size_t> frame_size(std::string_view bytes) {
  if (bytes.size() < kFrameHeader) return std::nullopt;
  std::uint32_t length = 0;
  std::memcpy(&length, bytes.data(), kFrameHeader);
  return length;
}

// A stream of frames to and from one connector. Destroying it ends the connector.
// Threads: the one that made it, which must outlive it: a child process dies with that thread.
class Connection {
 public:
  virtual ~Connection() = default;

  // Sends a prefix of `out`, which ends with a whole frame, and returns its length. Meanwhile it
  // appends what arrives to `in`, so neither side can block the other. It returns as soon as either
  // made progress, or after `wait`. Once the connector has ended and all of its output has been
  // taken, it fails with the connector's last words.
  virtual Result<std::size_t> exchange(std::string_view out, std::string& in, Millis wait) = 0;
};

// Each is given the name or address from the sink's settings. Threads: any.
struct Outside {
  using Connect = std::function<Result<std::unique_ptr<Connection>>(const std::string&)>;

  Connect own;
  Connect program;
  Connect endpoint;
  // The value of `env:NAME` or `file:PATH`.
  std::function<Result<std::string>(const std::string& reference)> secret;
};

// Whether trying again cannot help, so that the sink stops until someone sees to it.
constexpr bool is_permanent(Code code) {
  return code == Code::kInvalid || code == Code::kConflict || code == Code::kLimit ||
         code == Code::kUnsupported;
}

}  // namespace varve::sink
