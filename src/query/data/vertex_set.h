#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

namespace varve::query {

// A value's number among those that a recursive rule has met. The numbers are dense.
using Vertex = std::uint32_t;

// A set that only grows, and lists its members in the order that they came: so what is new since
// some moment is the end of the list. Beside the list it keeps nothing while it is tiny, and then a
// bitmap or a hash table, whichever is smaller.
class VertexSet {
 public:
  static constexpr std::size_t kTiny = 8;

  [[nodiscard]] std::size_t size() const { return size_; }
  // Valid until the set changes.
  [[nodiscard]] std::span<const Vertex> members() const { return {members_.get(), size_}; }
  [[nodiscard]] bool contains(Vertex vertex) const;
  [[nodiscard]] std::size_t bytes() const {
    return (std::size_t{capacity_} + words_ + slots_) * sizeof(Vertex);
  }

  // For one that is tiny but not empty. It overwrites kTiny vertices, which takes no branch.
  void copy_tiny(Vertex* out) const { std::memcpy(out, members_.get(), kTiny * sizeof(Vertex)); }

  // `vertices` are not its own.
  void add(std::span<const Vertex> vertices);

  // Adds the members [begin, end) of another set, and perhaps more of its members.
  void absorb(const VertexSet& other, std::size_t begin, std::size_t end) {
    if (other.words_ != 0 && other.words_ <= words_ && other.words_ <= 4 * (end - begin)) {
      unite_bitmaps(other);
    } else {
      add(other.members().subspan(begin, end - begin));
    }
  }

 private:
  std::size_t add_within_bitmap(std::span<const Vertex> vertices);
  void add_one(Vertex vertex);
  void unite_bitmaps(const VertexSet& other);
  void make_room(std::size_t more);
  void rebuild_index();
  // The slot that holds the vertex, or the free one where it belongs.
  [[nodiscard]] std::uint32_t& slot_of(Vertex vertex) const;

  std::unique_ptr<Vertex[]> members_;
  std::unique_ptr<std::uint32_t[]> index_;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = 0;
  // The length of the index, under one name or the other. Both are powers of two, or zero.
  std::uint32_t words_ = 0;  // as a bitmap
  std::uint32_t slots_ = 0;  // as a hash table, at most half full, of vertices plus one
};

}  // namespace varve::query
