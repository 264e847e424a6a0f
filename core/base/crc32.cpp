#include "base/crc32.hpp"

#include <array>

namespace hr {
namespace {

// Table k holds the CRC of each byte followed by k zeros, so that a step takes a byte per table.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, 16> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xEDB88320;
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

uint32_t crc32(std::span<const uint8_t> data) {
  constexpr size_t kStep = kCrcTables.size();
  uint32_t crc = ~0U;
  for (; data.size() >= kStep; data = data.subspan(kStep)) {
    uint32_t next = 0;
#pragma GCC unroll 16
    for (size_t at = kStep; at-- > 0;) {
      const uint8_t carried = at < 4 ? crc >> (8 * at) : 0;
      next ^= kCrcTables[kStep - 1 - at][data[at] ^ carried];
    }
    crc = next;
  }
  for (const uint8_t byte : data) crc = crc >> 8 ^ kCrcTables[0][(crc ^ byte) & 0xFF];
  return ~crc;
}

}  // namespace hr
