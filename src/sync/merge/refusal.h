#pragma once

#include <cstdint>
#include <string>

#include "sync/layout.h"
#include "wire/varve_sync.pb.h"
#include "wire/varve_sync_state.pb.h"

namespace varve::sync::merging {

enum class Reason : std::uint8_t {
  kRule,
  kUnique,
  kType,
  kReference,
  kRequired,
  kKey,
  kTable,
  kLimit,
};

// Why an upload is refused. The device reads it, so it has nothing of other rows, no entity id, and
// no column that is not listed.
struct Fault {
  Reason code = Reason::kRule;
  std::string table;
  std::string reason;
};

// Its size is bounded and its text valid, whatever the upload holds.
stored::Refusal describe_refusal(const Fault& fault, const v1::Upload& upload, const Layout& layout,
                                 Millis arrived, const Limits& limits);

}  // namespace varve::sync::merging
