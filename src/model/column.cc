#include "model/column.h"

#include "base/error.h"

namespace varve {

Column::Column(ValueType type, std::vector<ValueType> types, std::vector<std::int64_t> words,
               std::string heap)
    : type_(type), types_(std::move(types)), words_(std::move(words)), heap_(std::move(heap)) {}

std::size_t Column::memory() const {
  return types_.capacity() + words_.capacity() * sizeof(std::int64_t) + heap_.capacity();
}

void Column::note_type(std::size_t row, ValueType type) {
  if (words_.empty()) type_ = type;
  if (uniform()) {
    if (type == type_) return;
    types_.reserve(words_.capacity());
    types_.assign(words_.size(), type_);
  }
  types_.insert(types_.begin() + static_cast<std::ptrdiff_t>(row), type);
}

std::int64_t Column::store_text(std::string_view text) {
  VARVE_CHECK(heap_.size() + text.size() <= UINT32_MAX);
  const std::int64_t word = text_word(heap_.size(), text.size());
  heap_.append(text);
  return word;
}

void Column::insert(std::size_t row, ValueView value) {
  note_type(row, value.type());
  words_.insert(words_.begin() + static_cast<std::ptrdiff_t>(row), store(value));
}

void Column::append(const Column& other, std::size_t begin, std::size_t end) {
  if (words_.empty() && other.uniform()) type_ = other.type_;
  if (uniform() && other.uniform() && type_ == other.type_ && !is_text(type_)) {
    words_.insert(words_.end(), other.words_.data() + begin, other.words_.data() + end);
    return;
  }
  for (std::size_t row = begin; row < end; ++row) push_back(other[row]);
}

void Column::erase(std::size_t row) {
  if (!uniform()) types_.erase(types_.begin() + static_cast<std::ptrdiff_t>(row));
  words_.erase(words_.begin() + static_cast<std::ptrdiff_t>(row));
}

void Column::clear() {
  types_.clear();
  words_.clear();
  heap_.clear();
}

}  // namespace varve
