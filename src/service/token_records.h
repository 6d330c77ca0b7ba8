#pragma once

#include <string>

#include "auth/rights.h"
#include "base/error.h"
#include "wire/varve_tokens.pb.h"

// Tokens as the catalog keeps them: server definitions, by the token's name. None is ever removed.
namespace varve::service {

inline constexpr const char* kTokenKind = "token";

std::string print_token_record(const v1::Token& token, const std::string& sha256);
Result<v1::TokenRecord> parse_token_record(const std::string& text);

// A right that this version does not know grants nothing.
auth::Principal principal_of(const v1::Token& token);

}  // namespace varve::service
