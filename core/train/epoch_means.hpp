#pragma once

#include <cstdint>
#include <vector>

#include "kernels/optimizer.hpp"
#include "runtime/executor/call.hpp"
#include "train/group/group.hpp"

namespace hr {

// NaN where there has been no sample.
std::vector<double> means_of(const std::vector<RunningMean>& sums);

// Each sum over all ranks, after a rendezvous.
std::vector<RunningMean> pooled(Group& group, const std::vector<RunningMean>& own);

// The means of some outputs over the samples of many batches. They are summed on the device, so
// that adding a batch does not wait for it.
class EpochMeans {
 public:
  // The outputs must be float32.
  EpochMeans(const Model& model, const Names& outputs);

  // The call's request starts with these outputs, and asks for their weights.
  void add(const Call& call, int64_t rows);

  // The same, but a call that leaves a fault does not count.
  void add_unless_failed(const Call& call, int64_t rows);

  // Adds the tensor that those two update to a sequel's.
  void list_state(std::vector<Tensor*>& state) { state.push_back(&sums_); }

  // Each output's RunningMean, live, as two float64.
  TensorMap sums() const;

  // One for each output. Waits for the device.
  std::vector<RunningMean> read() const;

 private:
  const Model& model_;
  Names outputs_;
  std::vector<bool> one_per_batch_;  // As opposed to one or more values for each sample.
  Tensor sums_;                      // A RunningMean for each output.
};

}  // namespace hr
