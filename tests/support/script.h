#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

// Tests as text. A script is blocks that blank lines separate: comments (#), a command on one line,
// its forms, and after `----` what that gives. With VARVE_REWRITE set, the scripts are rewritten to
// hold the actual results.
namespace varve::test {

struct ScriptBlock {
  std::string command;
  std::string forms;
  bool has_result = false;
};

// The script with actual results. `player.play(block)` gives one, or nothing to leave the block be.
template <typename Player>
std::string play_script(const std::string& script, Player player) {
  std::string out;
  for (std::size_t at = 0; at < script.size();) {
    const std::size_t end = std::min(script.find("\n\n", at), script.size() - 1) + 1;
    const std::string block = script.substr(at, end - at);
    std::size_t start = 0;
    while (block[start] == '#') start = block.find('\n', start) + 1;
    const std::size_t body = block.find('\n', start) + 1;
    const std::size_t rule = block.find("----\n");
    const std::optional<std::string> result =
        player.play({block.substr(start, body - 1 - start), block.substr(body, rule - body),
                     rule != std::string::npos});
    out += at == 0 ? "" : "\n";
    out += result ? block.substr(0, rule) + "----\n" + *result : block;
    at = end + 1;
  }
  return out;
}

// Plays every script in `folder` with a Player(layout) for each layout.
template <typename Player, typename Layouts>
void expect_scripts_hold(const std::string& folder, const Layouts& layouts) {
  std::size_t count = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    SCOPED_TRACE(file.path());
    std::ifstream in(file.path());
    const std::string script(std::istreambuf_iterator<char>(in), {});
    for (const auto layout : layouts) {
      EXPECT_EQ(play_script(script, Player(layout)), script)
          << "layout " << static_cast<int>(layout);
    }
    if (std::getenv("VARVE_REWRITE") != nullptr) {  // NOLINT(concurrency-mt-unsafe)
      std::ofstream(file.path()) << play_script(script, Player(layouts[0]));
    }
    ++count;
  }
  EXPECT_GT(count, 0U);
}

}  // namespace varve::test
