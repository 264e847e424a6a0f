// The gzip container (RFC 1952).
#pragma once

#include <cstdint>
#include <span>

#include "data/files/inflate.hpp"

namespace hr {

// No compressed byte stands for more than this many.
inline constexpr int64_t kMostGzipExpansion = 1032;

bool is_gzip(std::span<const uint8_t> file);

// Decompresses as much of the file as fits, and checks the checksum of each member that it
// finishes.
Inflated gunzip(std::span<const uint8_t> file, std::span<uint8_t> output);

}  // namespace hr
