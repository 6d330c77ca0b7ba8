#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "index/run.h"

namespace varve::storage {

enum class Pace : std::uint8_t {
  kBusy,     // writes are arriving: rewrite each datom seldom, and accept more runs
  kSettled,  // they have stopped: spend the quiet on making reads cheap
};

// The oldest of the runs to merge with all that follow it; nothing if they are best left.
// `runs` is oldest first. Either way, each datom is rewritten a logarithmic number of times.
std::optional<std::size_t> first_to_merge(std::span<const index::Run::Sizes> runs, Pace pace);

}  // namespace varve::storage
