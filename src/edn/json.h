#pragma once

#include <string>

#include "edn/form.h"

namespace varve::edn {

// One line of JSON. Collections are arrays; maps are objects keyed "ns/name"; keywords are
// ":ns/name"; instants are RFC 3339; uuids, bigints, bigdecs, bytes (hex) and non-finite doubles
// are strings.
std::string to_json(const Form& form);

}  // namespace varve::edn
