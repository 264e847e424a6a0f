#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/accumulation.hpp"
#include "train/optimizer.hpp"

namespace hr {

// Takes the mean of the gradients of every so many steps, on the device.
class Accumulator {
 public:
  // `is_sparse` is as in Program, and begins with the parameters.
  Accumulator(int64_t every, const TensorMap& parameters, const std::vector<bool>& is_sparse,
              Device& device);

  // Adds the gradients unless `fault` holds one. Returns a gate, which holds a fault unless that
  // has completed the means.
  const Fault* add(KernelContext& kernels, std::span<const Gradient> gradients, const Fault* fault);

  std::span<const Gradient> means() const { return means_; }

  // Starts new means, if the last were complete.
  void clear(KernelContext& kernels);

  // Those that were added. Waits for the device.
  int64_t step_count() const { return adder_.update_count(); }

  // The live tensors: "steps", "sum.P" for a parameter P, and "rows.P" if its gradient is sparse.
  const TensorMap& state() const { return state_; }

  // Refuses values for those, on the host, that kernels could not safely use.
  static void require_intact(const TensorMap& state);

 private:
  int64_t every_;
  TensorMap totals_;  // By parameter.
  Optimizer adder_;   // SGD on those, at a rate of -1 / every.
  Tensor gate_;
  TensorMap state_;
  std::vector<GradientSum> sums_;
  std::vector<Gradient> means_;
};

}  // namespace hr
