#pragma once

#include <cstdint>

namespace varve::service {

// What a request asks for, as far as rights go. Every RPC and route names one.
enum class Operation : std::uint8_t {
  kPublic,   // it reveals nothing, or has credentials of its own
  kLook,     // any token; the answer leaves out the databases that it may not read
  kMonitor,  // read on every database
  kRead,
  kWrite,
  kCreateDatabase,
  kDeleteDatabase,
};

}  // namespace varve::service
