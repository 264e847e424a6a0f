#pragma once

#include <cstdint>
#include <span>

namespace hr {

// The checksum of gzip, zip and PNG.
uint32_t crc32(std::span<const uint8_t> data);

}  // namespace hr
