#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "cli/tour/stage.h"

// What the tour says and does.
namespace varve::cli::tour {

struct Sites {
  Server east;  // takes the writes
  Server west;  // follows it
};

// Starts both servers, the first on `folder`.
Result<Sites> open_sites(Stage& stage, const std::string& folder);
// Loads, queries and travels in time, then has a sink and the second server follow.
Status show_product(Stage& stage, const Sites& sites);
// Removes the sink and the duplication, whose destinations do not outlast the tour.
void forget_followers(Stage& stage);

// Prints a blank line, and each line of `story` as a shell's comment.
Status narrate(std::string_view story);
// Runs SQL on the sink's file, and gives the rows as `sqlite3` prints them.
Result<std::string> ask_copy(const std::string& sql);

}  // namespace varve::cli::tour
