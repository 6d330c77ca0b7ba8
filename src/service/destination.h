#pragma once

#include <memory>
#include <string>

#include "service/service.h"
#include "transfer/import/destination.h"

namespace varve::service {

// A database of `service`, which must outlive the result, as the place that an import writes to.
std::unique_ptr<transfer::Destination> import_destination(Service& service, std::string database);

}  // namespace varve::service
