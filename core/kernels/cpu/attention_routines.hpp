// The single-threaded routines of attention that simd/ provides for each instruction set.
#pragma once

#include <cstdint>

#include "kernels/attention.hpp"

namespace hr::cpu {

// A tile has the scores of one block of queries for one run of steps.
inline constexpr int64_t kBlockQueries = 64;
inline constexpr int64_t kTileSteps = 64;

// The floats of scratch memory that a routine may use. They are aligned to a cache line.
HR_PORTABLE int64_t attention_scratch(const Attention& attention) {
  constexpr int64_t kPadding = 16;
  return kBlockQueries *
         (4 * kTileSteps + 3 * (attention.features + attention.value_features + kPadding));
}

// Some tiles of one head: every `parts`-th block of queries from `first_block` on, with every
// `parts`-th run of steps from `first_run` on.
struct TileShare {
  int64_t head;
  int64_t parts;
  int64_t first_block;
  int64_t first_run;
  bool accumulate;  // Whether an earlier share has begun the gradients of these queries and steps.
};

struct AttentionRoutines {
  void (*attend)(const Attention& attention, int64_t head, int64_t block, float* y,
                 float* normalizers, float* scratch);
  void (*attend_back)(const Attention& attention, const AttentionGradient& gradient,
                      const TileShare& share, float* scratch);
};

}  // namespace hr::cpu
