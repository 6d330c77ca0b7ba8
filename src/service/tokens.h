#pragma once

#include <cstdint>
#include <string>

#include "auth/rights.h"
#include "base/error.h"
#include "wire/varve_tokens.pb.h"

namespace varve::engine {
class Engine;
}

// The operations on tokens. See docs/security.md. Threads: any.
namespace varve::service {

// Who changes a token, and how else they could get in, so that nobody is locked out by accident.
struct TokenAdmin {
  enum class Access : std::uint8_t {
    kFolder,      // it has the folder open
    kServerKey,   // through a server that has a key
    kTokensOnly,  // through a server that has none
  };

  std::string name;
  Access access = Access::kFolder;
};

// Returns the secret, which is kept nowhere.
Result<std::string> create_token(engine::Engine& engine, const v1::CreateTokenRequest& request,
                                 const TokenAdmin& admin = {});
Result<std::string> create_token(engine::Engine& engine, const std::string& name,
                                 const auth::Grants& grants, const TokenAdmin& admin = {});
// False if it was revoked already.
Result<bool> revoke_token(engine::Engine& engine, const std::string& name,
                          const TokenAdmin& admin = {});
Result<v1::ListTokensResponse> list_tokens(const engine::Engine& engine);

}  // namespace varve::service
