#pragma once

#include <cstdint>

namespace hr::cpu {

// One step of CTC's recursion, for one sequence. Every array is by state.
struct CtcStep {
  // Wide numbers, with their parts apart so that they can be loaded as vectors.
  template <class Float>
  struct Row {
    Float* mantissas;
    Float* exponents;
  };

  int64_t states;
  int64_t way;             // 1 forward in time, and -1 backward.
  const float* log_probs;  // Of each state's class.
  const float* skips;      // 0 where a path may come from two states back, and else minus infinity.
  Row<float> from;         // With two zeros on either side.
  Row<float> to;

  // Only going backward. They are the arguments and the result of `occupancy`.
  Row<const float> alphas;
  float scale;
  float* occupancies;
};

}  // namespace hr::cpu
