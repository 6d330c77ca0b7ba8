#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "journal/uri.h"

// The options that name a cluster.
namespace varve::cli {

Parameter journal_option(std::optional<journal::Uri>& target, std::string_view help);
Parameter store_option(std::string& target);
// Refuses either without the other.
Status check_journal_and_store(const std::optional<journal::Uri>& journal,
                               const std::string& store);

}  // namespace varve::cli
