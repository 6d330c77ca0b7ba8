#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/limits.h"
#include "edn/form.h"

// Corium's binary encoding of forms.
namespace varve::edn {

Result<Form> decode(std::string_view bytes, std::size_t max_nesting = Limits{}.max_nesting);
std::string encode(const Form& form);

// Builds one protobuf `bytes` field, whose texts share one table of repeats.
class Encoder {
 public:
  void form(const Form& form);
  // A text as its first use or as a reference to that, without a tag.
  void text(std::string_view text);
  // For bytes around the forms: see base/bytes.h.
  std::string& bytes();
};

}  // namespace varve::edn
