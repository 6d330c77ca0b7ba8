#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

// The secrets that clients and servers show in an Authorization header.
namespace varve::auth {

// "varve_", and 256 bits from the system's generator in hex.
Result<std::string> new_secret();

// SHA-256 in hex. Secrets are random, so neither salt nor stretching would add anything.
std::string hash_of_secret(std::string_view secret);

// The secret in "Bearer SECRET"; nothing if the header has another form.
std::optional<std::string_view> bearer_secret(std::string_view authorization);

// Whether a header can carry it: visible ASCII, without spaces, and of a sane length.
bool fits_a_header(std::string_view secret);

}  // namespace varve::auth
