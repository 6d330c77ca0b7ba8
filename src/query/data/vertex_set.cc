#include "query/data/vertex_set.h"

#include <algorithm>
#include <bit>

namespace varve::query {
namespace {

constexpr std::uint32_t kVerticesPerWord = 32;

std::uint32_t bit_of_vertex(Vertex vertex) { return 1U << (vertex % kVerticesPerWord); }

}  // namespace

bool VertexSet::contains(Vertex vertex) const {
  if (slots_ != 0) return slot_of(vertex) != 0;
  if (words_ == 0) return std::ranges::find(members(), vertex) != members().end();
  const std::uint32_t word = vertex / kVerticesPerWord;
  return word < words_ && (index_[word] & bit_of_vertex(vertex)) != 0;
}

void VertexSet::add(std::span<const Vertex> vertices) {
  while (true) {
    vertices = vertices.subspan(add_within_bitmap(vertices));
    if (vertices.empty()) return;
    add_one(vertices.front());
    vertices = vertices.subspan(1);
  }
}

// Says how many it dealt with. Whether a vertex is new cannot be predicted, so nothing branches on
// that.
std::size_t VertexSet::add_within_bitmap(std::span<const Vertex> vertices) {
  std::uint32_t* const bitmap = index_.get();
  const std::uint32_t words = words_;
  const Vertex* const full = members_.get() + capacity_;
  Vertex* end = members_.get() + size_;
  std::size_t done = 0;
  for (; done < vertices.size() && end != full; ++done) {
    const Vertex vertex = vertices[done];
    const std::uint32_t place = vertex / kVerticesPerWord;
    if (place >= words) break;
    const std::uint32_t word = bitmap[place];
    *end = vertex;
    end += (~word >> (vertex % kVerticesPerWord)) & 1;
    bitmap[place] = word | bit_of_vertex(vertex);
  }
  size_ = static_cast<std::uint32_t>(end - members_.get());
  return done;
}

void VertexSet::add_one(Vertex vertex) {
  if (contains(vertex)) return;
  make_room(1);
  members_[size_++] = vertex;
  if (vertex / kVerticesPerWord < words_) {
    index_[vertex / kVerticesPerWord] |= bit_of_vertex(vertex);
  } else if (2 * size_ <= slots_) {
    slot_of(vertex) = vertex + 1;
  } else if (size_ > kTiny) {
    rebuild_index();
  }
}

void VertexSet::unite_bitmaps(const VertexSet& other) {
  const std::uint32_t* const theirs = other.index_.get();
  std::uint32_t* const ours = index_.get();
  const std::size_t words = other.words_;
  // Mostly nothing is new, and this loop is vectorized.
  std::uint32_t any = 0;
  for (std::size_t place = 0; place < words; ++place) any |= theirs[place] & ~ours[place];
  if (any == 0) return;
  for (std::size_t place = 0; place < words; ++place) {
    std::uint32_t fresh = theirs[place] & ~ours[place];
    if (fresh == 0) continue;
    ours[place] |= fresh;
    make_room(kVerticesPerWord);
    Vertex* end = members_.get() + size_;
    for (; fresh != 0; fresh &= fresh - 1) {
      *end++ = static_cast<Vertex>(place * kVerticesPerWord + std::countr_zero(fresh));
    }
    size_ = static_cast<std::uint32_t>(end - members_.get());
  }
}

void VertexSet::make_room(std::size_t more) {
  if (size_ + more <= capacity_) return;
  capacity_ = static_cast<std::uint32_t>(std::bit_ceil(std::max(size_ + more, kTiny)));
  auto longer = std::make_unique_for_overwrite<Vertex[]>(capacity_);
  std::ranges::copy(members(), longer.get());
  members_ = std::move(longer);
}

// It is called only when the members or their range have doubled.
void VertexSet::rebuild_index() {
  const std::uint32_t words = std::bit_ceil(std::ranges::max(members()) / kVerticesPerWord + 1);
  const std::uint32_t slots = std::bit_ceil(2 * size_ + 1);
  const bool dense = words <= slots;
  words_ = dense ? words : 0;
  slots_ = dense ? 0 : slots;
  index_ = std::make_unique<std::uint32_t[]>(words_ + slots_);
  for (const Vertex vertex : members()) {
    if (dense) {
      index_[vertex / kVerticesPerWord] |= bit_of_vertex(vertex);
    } else {
      slot_of(vertex) = vertex + 1;
    }
  }
}

std::uint32_t& VertexSet::slot_of(Vertex vertex) const {
  std::size_t place = vertex * std::uint64_t{0x9e37'79b9'7f4a'7c15} >> 32;
  for (;; ++place) {
    std::uint32_t& slot = index_[place & (slots_ - 1)];
    if (slot == 0 || slot == vertex + 1) return slot;
  }
}

}  // namespace varve::query
