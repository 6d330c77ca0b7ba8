#pragma once

#include <span>
#include <string>
#include <string_view>

// The scripts in packaging/completion know no command. At each Tab they run `varve __complete`.
namespace varve::cli {

constexpr std::string_view kCompleteWord = "__complete";

// What may stand for the last of `words`, a command line up to the cursor without the program's
// name. The first line is `files`, `folders` or `words`. Each further one is a word, a tab and its
// description. For `--option=value` it is about the value alone. It calls no server.
std::string completions(std::span<const std::string> words);

}  // namespace varve::cli
