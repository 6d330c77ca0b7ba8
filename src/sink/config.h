#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

// The JSON that configures a connector, and that it keeps as its state.
namespace varve::sink {

// What a connector's two schemas say.
struct Traits {
  bool own = false;  // it keeps the promises of Varve's connectors; see docs/sinks.md
  std::string config_schema;
  std::string name_property;   // of a resource; empty if it has none
  std::string delta_property;  // likewise
};

Traits traits_of(std::string_view config_schema, std::string_view resource_schema);

// `given`, which may be empty, with the table's name and the mode filled in.
std::string resource_config(std::string_view given, const std::string& table, bool delta,
                            const Traits& traits);

// Applies a connector's update to its state, and returns it in the form of `state_patches_json`.
Result<std::string> update_state(std::string& state, std::string_view update, bool merge);

}  // namespace varve::sink
