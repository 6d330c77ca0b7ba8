#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/limits.h"

struct z_stream_s;

namespace varve::transfer::files {

inline constexpr std::size_t kBlockBytes = 256 * kKiB;

// An open file that gives the same bytes on every reading, or fails.
class Input {
 public:
  using Progress = std::function<Status(std::uint64_t done, std::uint64_t total)>;

  // Standard input ("-") and pipes are first copied to a temporary file that has no name.
  static Result<std::unique_ptr<Input>> open(const std::string& path, Progress progress);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  // For messages.
  [[nodiscard]] const std::string& name() const { return name_; }
  // Empty past the end. A block's first reading must follow that of the one before it.
  Status read_block(std::size_t index, std::string& out);

 private:
  struct Stamp {
    std::uint64_t size = 0;
    std::int64_t seconds = 0;
    std::int64_t nanoseconds = 0;
    bool regular = false;

    bool operator==(const Stamp&) const = default;
  };

  Input(std::string name, int descriptor, Progress progress);
  [[nodiscard]] Result<Stamp> stamp() const;
  Status spool();

  std::string name_;
  int descriptor_;
  Progress progress_;
  Stamp opened_;
  std::vector<std::uint64_t> digests_;  // of each block, as first read
};

// One reading of an input from its start, unpacked if it is gzipped.
class ByteStream {
 public:
  explicit ByteStream(Input& input) : input_(input) {}

  // kBlockBytes at a time, then the rest, then nothing. The view lasts until the next call.
  Result<std::string_view> next();

 private:
  struct EndInflater {
    void operator()(z_stream_s* stream) const;
  };

  Status start_inflater();
  Result<std::string_view> inflate_block();

  Input& input_;
  std::size_t next_block_ = 0;
  std::string block_;
  std::unique_ptr<z_stream_s, EndInflater> inflater_;
  bool within_member_ = false;
  std::string unpacked_;
};

}  // namespace varve::transfer::files
