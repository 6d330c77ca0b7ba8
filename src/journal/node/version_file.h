#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "journal/uri.h"

namespace varve::journal::node {

// What a journal's VERSION file says, as Java properties.
struct Version {
  Identity identity;
  std::int64_t created = 0;  // Hadoop's cTime
  std::int32_t layout = 0;

  // Fails with Code::kDamaged, and no place.
  static Result<Version> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

// Whether a VERSION file can hold it: printable ASCII, and not too much.
bool is_cluster_id(std::string_view text);

// A decimal number, with nothing but white space around it.
Result<std::int64_t> stored_number(std::string_view text);

}  // namespace varve::journal::node
