// DEFLATE decompression (RFC 1951).
#pragma once

#include <cstdint>
#include <span>

namespace hr {

struct Inflated {
  int64_t read = 0;
  int64_t written = 0;
  bool finished = false;  // If not, the output is full and the data goes on.
};

Inflated inflate(std::span<const uint8_t> input, std::span<uint8_t> output);

[[noreturn]] void fail_truncated_compression();

}  // namespace hr
