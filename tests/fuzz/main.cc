// libFuzzer's entry points, for the target that VARVE_FUZZ_TARGET names. Without it, lists them.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "base/logging.h"
#include "fuzz/target.h"

// NOLINTBEGIN(concurrency-mt-unsafe): there is one thread.
namespace {

using varve::fuzz::Target;

const Target* chosen = nullptr;
varve::fuzz::Inputs seeds;

std::string_view text_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* bytes, std::size_t size, std::size_t room);

// It writes the seeds to the folder VARVE_FUZZ_CORPUS, if that is set.
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  const std::span<const Target> all = varve::fuzz::targets();
  const char* const name = std::getenv("VARVE_FUZZ_TARGET");
  const auto found = std::ranges::find(all, name == nullptr ? "" : name, &Target::name);
  if (found == all.end()) {
    for (const Target& target : all) fmt::print("{}\n", target.name);
    std::exit(name == nullptr ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  chosen = &*found;
  GTEST_FLAG_SET(throw_on_failure, true);
  varve::set_log_level(varve::Severity::kNone);
  seeds = chosen->seeds();
  if (const char* const folder = std::getenv("VARVE_FUZZ_CORPUS")) {
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      std::ofstream(fmt::format("{}/seed-{}", folder, i), std::ios::binary) << seeds[i];
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  chosen->run(text_of(bytes, size));
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* bytes, std::size_t size,
                                               std::size_t room, unsigned seed) {
  varve::Random random(seed);
  if (chosen->takes_forms && random.next() % 4 != 0) {
    const std::string_view text = text_of(bytes, size);
    const std::string swapped = varve::fuzz::swap_form(
        text, random.next() % 2 == 0 ? text : seeds[random.next() % seeds.size()], random);
    if (!swapped.empty() && swapped.size() <= room) {
      std::ranges::copy(swapped, bytes);
      return swapped.size();
    }
  }
  return LLVMFuzzerMutate(bytes, size, room);
}
// NOLINTEND(concurrency-mt-unsafe)
