#pragma once

#include <cstdint>
#include <string>

#include "engine/engine.h"
#include "service/service.h"

namespace varve::service {

struct DatomScan {
  View view;
  std::string index;        // "eavt", "aevt", "avet" or "vaet"
  Source components;        // a vector that fixes the index's first parts, up to three
  std::uint64_t limit = 0;  // zero for all
};

// In index order, without the schema given at creation (t = 0).
Status scan_datoms(const engine::Engine& engine, const DatomScan& scan,
                   const Service::Visitor<Datom>& visit, const Cancellation& stop);

}  // namespace varve::service
