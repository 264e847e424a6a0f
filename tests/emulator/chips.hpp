// The GPUs that the emulator can stand in for, by NVIDIA's data sheets and its table of the limits
// of each compute capability.
#pragma once

#include <cstdint>
#include <string_view>

namespace emulator {

struct Chip {
  std::string_view name;
  int capability;  // 90 for sm_90.
  int multiprocessors;
  int cache_bytes;  // Of L2.

  // What one multiprocessor holds.
  int64_t threads;
  int64_t blocks;
  int64_t shared_bytes;
  int64_t reserved_shared_bytes;  // By the system, for each block.

  int64_t most_shared_bytes_of_a_block() const { return shared_bytes - reserved_shared_bytes; }
};

// The first is the default. Its size makes small problems loop over their grids, and small
// convolutions have several groups.
inline constexpr Chip kChips[] = {
    {"tiny", 80, 2, 256 << 10, 2048, 32, 164 << 10, 1024},
    {"t4", 75, 40, 4 << 20, 1024, 16, 64 << 10, 0},
    {"a100", 80, 108, 40 << 20, 2048, 32, 164 << 10, 1024},
    {"h100", 90, 132, 50 << 20, 2048, 32, 228 << 10, 1024},
};

}  // namespace emulator
