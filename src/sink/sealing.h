#pragma once

#include <string>
#include <vector>

#include "sink/config.h"
#include "sink/connection.h"

namespace varve::v1 {
class SinkSettings;
}

// Keeping secrets out of a sink's stored settings, and putting them back for its connector.
namespace varve::sink {

// Checks the settings' JSON, and moves the references in the config to `secrets`. Refuses a secret
// that is written out.
Status seal(v1::SinkSettings& settings, const Traits& traits);

struct Unsealed {
  std::string config_json;
  std::vector<std::string> secrets;

  // Blanks the secrets, in case a connector quoted one.
  [[nodiscard]] Error redacted(Error error) const;
};
Result<Unsealed> unseal(const v1::SinkSettings& settings, const Outside& outside);

}  // namespace varve::sink
