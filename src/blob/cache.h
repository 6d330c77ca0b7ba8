#pragma once

#include <array>
#include <cstdint>
#include <memory>

namespace varve::blob {

// Decoded blocks, within a budget of bytes. What was not used since the last sweep goes first.
// An evicted block lives on for as long as a reader holds it. Threads: any.
class Cache {
 public:
  using Entry = std::shared_ptr<const void>;

  explicit Cache(std::size_t capacity);
  ~Cache();

  // Null if absent.
  Entry find(std::uint64_t blob, std::uint64_t block);
  void insert(std::uint64_t blob, std::uint64_t block, Entry entry, std::size_t bytes);
  void forget(std::uint64_t blob);
  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Shard;
  static constexpr std::size_t kShards = 8;

  Shard& shard(std::uint64_t blob, std::uint64_t block);

  std::size_t shard_capacity_;
  std::array<std::unique_ptr<Shard>, kShards> shards_;
};

}  // namespace varve::blob
