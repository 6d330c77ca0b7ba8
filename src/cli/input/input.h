#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/cancellation.h"
#include "base/error.h"

// Users' text files. The path "-" is standard input. A byte order mark is dropped, and turns
// UTF-16 into UTF-8; other text is passed on as it is, for its parser to check.
namespace varve::cli {

struct Chunk {
  std::string_view text;           // it may end inside a character
  std::optional<double> progress;  // from 0 to 1, if the size is known and there is more to come
};

// Passes on the text as it arrives. Fails with Code::kCancelled once `stop` is.
Status stream_text(const std::string& path, const std::function<Status(const Chunk&)>& take,
                   const Cancellation& stop);

// The whole of a small file, such as a schema.
Result<std::string> read_text(const std::string& path);

// What errors call the file.
std::string file_label(const std::string& path);

}  // namespace varve::cli
