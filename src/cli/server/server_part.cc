#include "cli/server/server_part.h"

#include <algorithm>

namespace varve::cli {
namespace {

std::vector<std::unique_ptr<ServerPart> (*)()>& part_makers() {
  static std::vector<std::unique_ptr<ServerPart> (*)()> makers;
  return makers;
}

}  // namespace

PartRegistration::PartRegistration(std::unique_ptr<ServerPart> (*make)()) noexcept {
  part_makers().push_back(make);
}

std::vector<std::unique_ptr<ServerPart>> make_server_parts() {
  std::vector<std::unique_ptr<ServerPart>> parts;
  for (const auto make : part_makers()) parts.push_back(make());
  std::ranges::sort(parts, {}, &ServerPart::section);
  return parts;
}

}  // namespace varve::cli
