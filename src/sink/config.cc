#include "sink/config.h"

#include <fmt/core.h>

#include "sink/json.h"

namespace varve::sink {
namespace {

std::string property_marked(const Json& schema, const std::string& mark) {
  for (const auto& [name, property] : member(schema, "properties").items()) {
    if (member(property, mark) == true) return name;
  }
  return {};
}

}  // namespace

Traits traits_of(std::string_view config_schema, std::string_view resource_schema) {
  const Json config = parse_json(config_schema);
  const Json resource = parse_json(resource_schema);
  return {.own = member(config, "x-varve") == 1,
          .config_schema = std::string(config_schema),
          .name_property = property_marked(resource, "x-collection-name"),
          .delta_property = property_marked(resource, "x-delta-updates")};
}

std::string resource_config(std::string_view given, const std::string& table, bool delta,
                            const Traits& traits) {
  Json resource = given.empty() ? Json::object() : parse_json(given);
  if (!traits.name_property.empty()) {
    resource.emplace(traits.name_property, table);
  } else if (given.empty()) {
    resource.emplace("table", table);
  }
  if (delta && !traits.delta_property.empty()) resource.emplace(traits.delta_property, true);
  return print_json(resource);
}

Result<std::string> update_state(std::string& state, std::string_view update, bool merge) {
  if (update.empty()) return std::string();
  const Json patch = parse_json(update);
  if (patch.is_discarded()) return fail(Code::kUnavailable, "the connector's state is not JSON");
  const std::string compact = print_json(patch);
  if (!merge) {
    state = compact;
    return fmt::format("[null\t,{}\t]", compact);
  }
  Json merged = parse_json(state);
  merged.merge_patch(patch);
  state = print_json(merged);
  return fmt::format("[{}\t]", compact);
}

}  // namespace varve::sink
