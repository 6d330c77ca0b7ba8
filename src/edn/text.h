#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/limits.h"
#include "edn/form.h"

namespace varve::edn {

struct ReadOptions {
  std::size_t max_nesting = Limits{}.max_nesting;
  Location start = {1, 1};  // of the text's first byte, when it is part of a file
};

// Reads exactly one form. An error's place is its line and column. A character becomes a string.
Result<Form> read(std::string_view text, const ReadOptions& options = {});
// Reads any number of forms.
Result<std::vector<Form>> read_all(std::string_view text, const ReadOptions& options = {});

// Text that reads back as an equal form. A name that EDN cannot spell becomes #keyword "a b" or
// #symbol "a b".
std::string print(const Form& form);
// As print, cut to fit in an error message.
std::string excerpt(const Form& form);
// The same for `text` as a string, so in quotation marks.
inline std::string string_excerpt(std::string_view text) {
  return excerpt(Form::string(std::string(text)));
}

}  // namespace varve::edn
