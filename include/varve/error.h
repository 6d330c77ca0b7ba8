#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>

namespace varve {

// What kind of failure an Error is. Values and names are stable, for programs.
enum class Code : std::uint8_t {
  kInvalid = 1,           // malformed or meaningless input
  kNotFound = 2,          // no such database, entity or file
  kConflict = 3,          // the data refuses it: uniqueness, cas, a schema change
  kStaleBasis = 4,        // the database is not at the basis that the write expected
  kLimit = 5,             // past a configured limit
  kTimeout = 6,           // out of time
  kCancelled = 7,         // the caller gave up
  kBusy = 8,              // a queue is full or a folder is in use; nothing was done
  kNoSpace = 9,           // the disk is full; nothing was committed
  kIo = 10,               // the disk failed; a write's fate is unknown until the folder is reopened
  kDamaged = 11,          // stored bytes are missing or fail their checksum
  kUnavailable = 12,      // closed, shutting down or unreachable
  kUnsupported = 13,      // a newer format or protocol version, or a feature that Varve lacks
  kNoLeader = 14,         // no server that could be reached leads the cluster; nothing was done
  kInDoubt = 15,          // contact was lost during a write, which may or may not have committed
  kUnauthenticated = 16,  // the token is missing, unknown or revoked
  kForbidden = 17,        // the caller lacks the right
};

// The code's name in lower snake case, such as "not_found".
std::string_view code_name(Code code);

struct Error {
  Code code = Code::kInvalid;
  std::string cause;
  std::string place;   // a file, or a line and column; may be empty
  std::string remedy;  // may be empty

  // "place: cause; remedy", leaving out the empty parts.
  [[nodiscard]] std::string message() const;
};

template <typename V>
using Result = std::expected<V, Error>;
using Status = Result<void>;

}  // namespace varve
