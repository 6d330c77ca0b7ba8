#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/limits.h"
#include "engine/image.h"

namespace varve::transfer {

// What one backup is. docs/backup.md gives the bytes.
struct Manifest {
  std::string database;
  Millis taken = 0;
  engine::Image image;

  // Of all its files.
  [[nodiscard]] std::uint64_t bytes() const;
};

using BackupFile = engine::Image::File;

inline constexpr std::size_t kMaxManifestBytes = 64 * kMiB;
// Ends the name of a stored manifest, and that of no other file.
inline constexpr std::string_view kManifestSuffix = ".backup";

std::string encode_manifest(const Manifest& manifest);
// The names in what it returns are safe to use in any store. Errors have no place.
Result<Manifest> decode_manifest(std::string_view bytes);

}  // namespace varve::transfer
