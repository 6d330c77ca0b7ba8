#include "blob/cache.h"

#include <absl/container/flat_hash_map.h>
#include <absl/hash/hash.h>

#include <list>
#include <mutex>

namespace varve::blob {

struct Cache::Shard {
  struct Hash {
    std::size_t operator()(const Key& key) const {
      return absl::HashOf(key.blob, key.offset, key.variant);
    }
  };
  struct Item {
    Key key;
    Entry entry;
    std::size_t bytes = 0;
    bool used = false;
  };
  using Place = std::list<Item>::iterator;

  Place erase(Place place) {
    bytes -= place->bytes;
    places.erase(place->key);
    return queue.erase(place);
  }

  std::mutex mutex;
  std::list<Item> queue;  // the next to be swept first
  absl::flat_hash_map<Key, Place, Hash> places;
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
  const auto found = in.places.find(key);
  if (found == in.places.end()) return nullptr;
  found->second->used = true;
  return found->second->entry;
}

void Cache::insert(const Key& key, Entry entry, std::size_t bytes) {
  Shard& in = shard(key);
  const std::lock_guard lock(in.mutex);
  if (bytes > shard_capacity_ || in.places.contains(key)) return;
  while (in.bytes + bytes > shard_capacity_) {
    if (std::exchange(in.queue.front().used, false)) {
      in.queue.splice(in.queue.end(), in.queue, in.queue.begin());
    } else {
      in.erase(in.queue.begin());
    }
  }
  in.places[key] = in.queue.insert(in.queue.end(), {key, std::move(entry), bytes});
  in.bytes += bytes;
}

void Cache::forget(std::uint64_t blob) {
  for (const auto& in : shards_) {
    const std::lock_guard lock(in->mutex);
    for (auto place = in->queue.begin(); place != in->queue.end();) {
      place = place->key.blob == blob ? in->erase(place) : std::next(place);
    }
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
