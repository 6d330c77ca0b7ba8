#include "blob/cache.h"

#include <absl/container/flat_hash_map.h>
#include <absl/hash/hash.h>

#include <deque>
#include <mutex>

namespace varve::blob {

struct Cache::Shard {
  struct Hash {
    std::size_t operator()(const Key& key) const {
      return absl::HashOf(key.blob, key.offset, key.variant);
    }
  };
  struct Item {
    Entry entry;
    std::size_t bytes = 0;
    bool used = false;
  };

  // Evicts the next item, or gives it another round if it was used.
  void sweep_one() {
    const auto next = items.find(queue.front());
    queue.pop_front();
    if (std::exchange(next->second.used, false)) return queue.push_back(next->first);
    bytes -= next->second.bytes;
    items.erase(next);
  }

  std::mutex mutex;
  absl::flat_hash_map<Key, Item, Hash> items;
  std::deque<Key> queue;  // the next to be swept first
  std::size_t bytes = 0;
};

Cache::Cache(std::size_t capacity) : shard_capacity_(capacity / kShards) {
  for (auto& shard : shards_) shard = std::make_unique<Shard>();
}

Cache::~Cache() = default;

Cache::Shard& Cache::shard(const Key& key) {
  return *shards_[((key.blob + key.offset) * 0x9e3779b97f4a7c15 >> 32) % kShards];
}

Cache::Entry Cache::find(const Key& key) {
  Shard& in = shard(key);
  const std::lock_guard lock(in.mutex);
  const auto found = in.items.find(key);
  if (found == in.items.end()) return nullptr;
  found->second.used = true;
  return found->second.entry;
}

void Cache::insert(const Key& key, Entry entry, std::size_t bytes) {
  Shard& in = shard(key);
  const std::lock_guard lock(in.mutex);
  if (bytes > shard_capacity_ || in.items.contains(key)) return;
  while (in.bytes + bytes > shard_capacity_) in.sweep_one();
  in.items[key] = {std::move(entry), bytes};
  in.queue.push_back(key);
  in.bytes += bytes;
}

void Cache::forget(std::uint64_t blob) {
  for (const auto& in : shards_) {
    const std::lock_guard lock(in->mutex);
    std::erase_if(in->queue, [&](const Key& key) {
      if (key.blob == blob) in->bytes -= in->items.extract(key).mapped().bytes;
      return key.blob == blob;
    });
  }
}

std::size_t Cache::bytes() const {
  std::size_t total = 0;
  for (const auto& in : shards_) {
    const std::lock_guard lock(in->mutex);
    total += in->bytes;
  }
  return total;
}

}  // namespace varve::blob
