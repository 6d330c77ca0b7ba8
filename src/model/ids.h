#pragma once

#include <cstdint>
#include <utility>

namespace varve {

// partition << 42 | sequence, as in Corium.
enum class EntityId : std::uint64_t {};
// An attribute is an entity of the schema partition.
enum class AttrId : std::uint32_t {};
// Counts a database's transactions. The schema given at creation is transaction 0.
using T = std::uint64_t;

enum class Partition : std::uint8_t { kSchema = 0, kTransaction = 1, kUser = 2 };

inline constexpr int kSequenceBits = 42;
inline constexpr std::uint64_t kMaxSequence = (std::uint64_t{1} << kSequenceBits) - 1;
inline constexpr std::uint64_t kFirstUserAttribute = 100;
inline constexpr std::uint64_t kFirstUserSequence = 1000;

template <typename Id>
constexpr auto raw(Id id) {
  return std::to_underlying(id);
}

constexpr EntityId entity_id(Partition partition, std::uint64_t sequence) {
  return EntityId{std::uint64_t{raw(partition)} << kSequenceBits | sequence};
}
constexpr bool in_partition(EntityId e, Partition partition) {
  return raw(e) >> kSequenceBits == raw(partition);
}
constexpr std::uint64_t sequence_of(EntityId e) { return raw(e) & kMaxSequence; }
constexpr EntityId entity_of(AttrId a) { return EntityId{raw(a)}; }
constexpr EntityId tx_entity(T t) { return entity_id(Partition::kTransaction, t); }

// Names a database for its whole life; never reused.
enum class DatabaseId : std::uint64_t {};
// Names one writer's stretch of a database's history.
enum class TimelineId : std::uint64_t {};

// A point in one history. Unlike a bare t, it is not mistaken for the same t of a rewound one.
struct Position {
  TimelineId timeline{};
  T t = 0;

  friend bool operator==(const Position&, const Position&) = default;
};

}  // namespace varve
