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
  struct Key {
    std::uint64_t blob = 0;
    std::uint32_t offset = 0;
    std::uint32_t type = 0;  // so that a wrong ref cannot pass one kind of block off as another
    std::uint64_t variant = 0;

    friend bool operator==(const Key&, const Key&) = default;
  };

  explicit Cache(std::size_t capacity);
  ~Cache();

  // Null if absent.
  Entry find(const Key& key);
  void insert(const Key& key, Entry entry, std::size_t bytes);
  void forget(std::uint64_t blob);
  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Shard;
  static constexpr std::size_t kShards = 8;

  Shard& shard(const Key& key);

  std::size_t shard_capacity_;
  std::array<std::unique_ptr<Shard>, kShards> shards_;
};

}  // namespace varve::blob
