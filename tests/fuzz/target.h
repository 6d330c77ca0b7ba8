#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/random.h"

// What the fuzzers try. docs/faults.md lists them.
namespace varve::fuzz {

using Inputs = std::vector<std::string>;

struct Target {
  std::string_view name;
  // Takes any bytes, and says whether the parser accepted them. A broken promise is a failed
  // expectation or an exception. It keeps nothing from one input to the next.
  bool (*run)(std::string_view input);
  // Inputs to start from, most of them well formed.
  Inputs (*seeds)();
  // Its inputs are EDN, so they gain from swap_form().
  bool takes_forms = false;
};

std::span<const Target> targets();

// `text` with one of its forms replaced, dropped, or joined by one from `donor`. Empty unless both
// can be read.
std::string swap_form(std::string_view text, std::string_view donor, Random& random);

std::string file_bytes(const std::string& path);
// The forms of each block with this command, in a folder of scripts: see support/script.h.
Inputs scripted(const std::string& folder, std::string_view command);

// Several messages in one input. A separator, unlike a length, survives a change to a message.
std::string join_messages(const Inputs& messages);
std::vector<std::string_view> split_messages(std::string_view input);

extern const Target kEdn, kComposite, kQuery, kTransaction, kRequest, kWhere, kCsv, kJson, kSegment,
    kBlob, kHadoop, kThrift, kSatellite;

}  // namespace varve::fuzz
