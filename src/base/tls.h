#pragma once

#include <string>

namespace varve {

// What a server shows its clients, as PEM.
struct TlsIdentity {
  std::string certificates;  // its own first
  std::string key;
};

// Whose certificates a client accepts.
struct TlsTrust {
  std::string authorities;  // PEM; empty for the system's
};

}  // namespace varve
