#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "base/limits.h"
#include "edn/form.h"

// Corium's binary encoding of forms.
namespace varve::edn {

// Reads exactly one form. An error's place is a byte offset.
Result<Form> decode(std::string_view bytes, std::size_t max_nesting = Limits{}.max_nesting);
std::string encode(const Form& form);

// Builds one protobuf `bytes` field, whose texts share one table of repeats.
class Encoder {
 public:
  void form(const Form& form);
  // A text as its first use or as a reference to that, without a tag.
  void text(std::string_view text);
  // For bytes around the forms: see base/bytes.h. Only append to them, since the table points in.
  std::string& bytes() { return bytes_; }

 private:
  struct Known {
    std::size_t offset = 0;  // in bytes_
    std::uint32_t size = 0;
    std::uint32_t hash = 0;
    std::uint64_t slot = 0;  // zero if this entry is free
  };

  void define(std::string_view text);
  void grow();

  std::string bytes_;
  std::vector<Known> table_;  // open addressing, at most half full
  std::uint64_t slots_ = 0;
};

// Reads one such field, which must outlive it. Memory stays proportional to the field's size.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes, std::size_t max_nesting = Limits{}.max_nesting);

  Result<Form> form() { return form(0); }
  Result<std::string_view> text();
  // For bytes around the forms.
  ByteReader& bytes() { return in_; }
  // Fails unless every byte was read, and no more.
  [[nodiscard]] Status finish() const;

 private:
  Result<Form> form(std::size_t depth);
  Result<Form> scalar(Form form) const;
  Result<Form> named(Form (*make)(std::string));
  Result<Form> collection(Form (*make)(std::vector<Form>), std::size_t entry_size,
                          std::size_t depth);
  Result<Form> tagged(std::size_t depth);
  [[nodiscard]] std::string place() const;
  [[nodiscard]] std::unexpected<Error> malformed(std::string_view cause) const;

  ByteReader in_;
  std::size_t size_;
  std::size_t max_nesting_;
  std::size_t items_left_;     // that collections may still announce
  std::size_t repeated_left_;  // bytes that references to texts may still stand for
  std::vector<std::string_view> texts_;
};

}  // namespace varve::edn
