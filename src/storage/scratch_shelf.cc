#include "storage/scratch_shelf.h"

#include <ranges>

namespace varve::storage {
namespace {

class ScratchStore final : public blob::Store {
 public:
  Status put(const std::string& name, std::string_view bytes) override {
    const std::scoped_lock lock(mutex_);
    blobs_[name] = bytes;
    return {};
  }

  Result<std::string> read(const std::string& name, std::uint64_t offset,
                           std::size_t size) override {
    const std::scoped_lock lock(mutex_);
    VARVE_ASSIGN(const std::string_view bytes, find(name));
    return std::string(bytes.substr(std::min(offset, bytes.size()), size));
  }

  Result<std::uint64_t> size(const std::string& name) override {
    const std::scoped_lock lock(mutex_);
    VARVE_ASSIGN(const std::string_view bytes, find(name));
    return bytes.size();
  }

  Result<std::vector<std::string>> list() override {
    const std::scoped_lock lock(mutex_);
    const auto names = std::views::keys(blobs_);
    return std::vector<std::string>(names.begin(), names.end());
  }

  Status remove(const std::string& name) override {
    const std::scoped_lock lock(mutex_);
    blobs_.erase(name);
    return {};
  }

  [[nodiscard]] std::string place_of(const std::string& name) const override { return name; }

 private:
  [[nodiscard]] Result<std::string_view> find(const std::string& name) const {
    const auto found = blobs_.find(name);
    if (found == blobs_.end()) return fail(Code::kNotFound, "there is no such blob", name);
    return found->second;
  }

  std::mutex mutex_;
  std::map<std::string, std::string> blobs_;
};

}  // namespace

std::shared_ptr<blob::Shelf> scratch_shelf(const Clock& clock, Random& random) {
  return std::make_shared<blob::Shelf>(std::make_unique<ScratchStore>(), 0, clock, random);
}

}  // namespace varve::storage
