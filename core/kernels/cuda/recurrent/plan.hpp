// The choice between the two ways of running a recurrent layer, and the persistent one's grid.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/precision.hpp"
#include "kernels/recurrence.hpp"

namespace hr::cuda {

class Context;

// A block's units are a multiple of this, and each row of its weights is padded to one of that.
inline constexpr int kUnitGranule = 8;
inline constexpr int kDepthGranule = 128;

// How many sequences a warp takes at once. The narrow tile makes more warps of a small batch.
inline constexpr int kWideTile = 8;
inline constexpr int kNarrowTile = 2;

struct Chip {
  int multiprocessors;
  int64_t shared_bytes;  // The most that a block can have.
  bool cooperative;
  bool tensor_cores = false;  // Whether the model's products use them.
};

// Block (x, y) keeps the weights of the x-th run of `units`, and serves the y-th run of
// `sequences`. There is at most one block for each multiprocessor, so all of them are resident.
struct PersistentPlan {
  int tile;
  int units;
  int sequences;  // A multiple of `tile`.
  int unit_blocks;
  int sequence_blocks;
  int64_t shared_bytes;
};

enum class RecurrencePath : uint8_t { automatic, stepwise, persistent };

// Empty for the stepwise path. It depends on the layer's cell and sizes alone, and serves both the
// forward and the backward pass. Raises if the persistent path is demanded and cannot be had.
std::optional<PersistentPlan> plan_recurrence(const Recurrence& layer, const Chip& chip,
                                              RecurrencePath path);

// The same, for this device and the path that HEADRACE_CUDA_RECURRENCE names at the moment.
std::optional<PersistentPlan> plan_recurrence(const Recurrence& layer, const Context& context,
                                              Precision precision);

}  // namespace hr::cuda
