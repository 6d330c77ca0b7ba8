#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace varve {

// A value whose copies share storage until one of them is edited. Nested, it makes a persistent
// structure that is edited in place between snapshots. Unlike shared_ptr::use_count, its test for
// sole ownership is ordered after other threads' last reads.
// Threads: copies may be used and dropped on any thread; edit() needs its own handle to itself.
template <typename V>
class Cow {
 public:
  // Holds nothing: only edit(), which starts from V{}, and the test for a value are allowed.
  Cow() = default;
  explicit Cow(V value) : box_(new Box{1, std::move(value)}) {}
  Cow(const Cow& other) : box_(other.box_) {
    if (box_ != nullptr) box_->owners.fetch_add(1, std::memory_order_relaxed);
  }
  Cow(Cow&& other) noexcept : box_(std::exchange(other.box_, nullptr)) {}
  Cow& operator=(Cow other) noexcept {
    std::swap(box_, other.box_);
    return *this;
  }
  ~Cow() {
    if (box_ != nullptr && box_->owners.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }

  explicit operator bool() const { return box_ != nullptr; }
  const V& operator*() const { return box_->value; }
  const V* operator->() const { return &box_->value; }

  V& edit() {
    if (box_ == nullptr) {
      *this = Cow(V{});
    } else if (box_->owners.load(std::memory_order_acquire) != 1) {
      *this = Cow(V(box_->value));
    }
    return box_->value;
  }

 private:
  struct Box {
    std::atomic<std::uint32_t> owners;
    V value;
  };

  [[gnu::noinline]] void destroy() { delete box_; }

  Box* box_ = nullptr;
};

}  // namespace varve
