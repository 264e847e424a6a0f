#pragma once

#include <cstdint>
#include <vector>

#include "runtime/call.hpp"

namespace hr {

// The means of some outputs over the samples of many batches. They are summed on the device, so
// that adding a batch does not wait for it.
class EpochMeans {
 public:
  // The outputs must be float32.
  EpochMeans(const Model& model, const Names& outputs);

  // The call's request starts with these outputs, and asks for their weights.
  void add(const Call& call, int64_t rows);

  // Waits for the device. NaN where there has been no sample.
  std::vector<double> read() const;

 private:
  const Model& model_;
  std::vector<bool> one_per_batch_;  // As opposed to one or more values for each sample.
  Tensor sums_;                      // A RunningMean for each output.
};

}  // namespace hr
