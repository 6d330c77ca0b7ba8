#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/bytes.h"
#include "model/datom.h"

// The columnar encoding of index nodes and log pages. It leaves repeats in a shape that a general
// compressor then removes. Readers reject `in` rather than trust it.
namespace varve {

// The count is not stored.
void pack_integers(std::string& out, std::span<const std::uint64_t> integers);
void unpack_integers(ByteReader& in, std::span<std::uint64_t> integers);

void pack_datoms(std::string& out, const Datoms& datoms);
Datoms unpack_datoms(ByteReader& in);

}  // namespace varve
