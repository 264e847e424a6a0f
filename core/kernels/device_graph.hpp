// A GPU's launches, captured once as a CUDA graph and then queued with one call.
//
// A graph freezes the arguments of its kernels. So they work in memory that is the same each time,
// and what differs from call to call is moved in by the graph's first node and out by its last.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.hpp"
#include "tensor/storage.hpp"

namespace hr {

// A copy between memory that a device's kernels reach. If `from` is null, it stores `word`.
struct Move {
  const void* from = nullptr;
  void* to = nullptr;
  int64_t bytes = 0;
  uint64_t word = 0;

  bool operator==(const Move&) const = default;
};

struct Moves {
  std::vector<Move> in;
  std::vector<Move> out;
};

using GraphBlocks = std::vector<std::shared_ptr<Storage>>;

class DeviceGraph {
 public:
  virtual ~DeviceGraph() = default;

  // Between launches its blocks lie in the device's cache, so they cost no memory of their own.
  // This takes them out again. It gives none if one is in use, or has been freed.
  virtual GraphBlocks take_blocks() const = 0;

  // Queues it on the compute stream. The caller holds the blocks, and so has it to itself. The
  // moves are as many and as long as those of the capture.
  virtual void launch(const Moves& moves) = 0;
};

namespace cuda {

// A hash of the settings that kernels read at each call, and that a graph would freeze. None if
// graphs are switched off.
std::optional<uint64_t> capture_terms();

// Captures what `queue` puts on the device's compute stream from this thread, and runs none of it.
// That must not allocate or wait. `blocks` are from the device's cache, and some may be null.
std::unique_ptr<DeviceGraph> capture(int index, const GraphBlocks& blocks, const Moves& moves,
                                     FunctionRef<void()> queue);

}  // namespace cuda
}  // namespace hr
