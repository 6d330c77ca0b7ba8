#pragma once

#include <string>

#include "auth/jwt.h"

// The key of devices' tokens, as `varve serve` and `varve sync token` take it.
namespace varve::cli {

Result<std::string> parse_jwt_algorithm(std::string_view text);

// Fills in the settings' key from a file. One line end at its end is no part of a secret.
Result<auth::JwtKey> load_jwt_key(auth::JwtSettings settings, const std::string& path);

}  // namespace varve::cli
