// Collectives between the GPUs of several ranks, which the host only queues.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/registry.hpp"
#include "kernels/types.hpp"
#include "tensor/device.hpp"

namespace hr {

// Every rank makes the same calls in the same order, one at a time.
class DeviceCollectives {
 public:
  virtual ~DeviceCollectives() = default;

  // Queues the replacement of each element with its sum over the ranks. All get the same bits.
  virtual void all_reduce(void* data, int64_t count, DType dtype, ForeignStream stream) = 0;

  // These two may come from another thread. The first raises if a queued collective has failed. The
  // second ends all that are queued, with any results, and no later one works.
  virtual void check() {}
  virtual void abort() noexcept {}
};

// What each rank says of a training step. The device sums them, where the host would have held a
// rendezvous. Floats count ranks exactly.
struct Ballot {
  float failed = 0;
  float busy = 0;  // It has a batch.

  // The step counts if each of these sums to the number of ranks, or for the bits, to that or 0.
  float stepping = 0;
  float term_bits[32] = {};
};

HR_PORTABLE bool is_unanimous(const Ballot& sum, float ranks) {
  for (const float ones : sum.term_bits) {
    if (ones != 0 && ones != ranks) return false;
  }
  return sum.stepping == ranks;
}

// What is summed along with the last of a step's gradients.
struct StepTotals {
  float samples = 0;
  float loss = 0;
  float sound = 0;  // The ranks whose call has met no fault.
};

namespace kernel {

// Sets `sound` to whether `fault` (may be null) holds none.
inline constinit Kernel<void(const Fault* fault, StepTotals* own)> vouch{"vouch"};

// Leaves Fault::kElsewhere in an empty `fault` unless the step counts and all ranks are sound. It
// also raises no samples to one, so that the sums can be divided by them.
inline constinit Kernel<void(const Ballot* ballots, StepTotals* totals, int ranks, Fault* fault)>
    judge_step{"judge_step"};

// A sparse gradient's rows (see ParameterUpdate), times *factor, into their places in `table`. Each
// also sets its entry of `marks` to 1.
inline constinit Kernel<void(const float* values, const int64_t* rows, int64_t count, int64_t width,
                             const float* factor, float* table, float* marks)>
    spread_rows{"spread_rows"};

// rows[i] is i where marks[i] is not 0, and otherwise -1.
inline constinit Kernel<void(const float* marks, int64_t count, int64_t* rows)> list_marked_rows{
    "list_marked_rows"};

}  // namespace kernel

namespace cuda {

using NcclId = std::array<std::byte, 128>;

// Each of these loads NCCL, or says why it cannot. One rank makes the id, and all then join.
void load_nccl();
NcclId make_nccl_id();
std::unique_ptr<DeviceCollectives> join_nccl(int index, const NcclId& id, int rank, int ranks);

}  // namespace cuda
}  // namespace hr
