#pragma once

#include <span>
#include <vector>

#include "kernels/kernels.hpp"
#include "tensor/tensor.hpp"

namespace hr {

// PyTorch's.
OptimizerSettings default_settings(OptimizerKind kind);

// An update rule with its state, for a fixed list of parameters on one device.
class Optimizer {
 public:
  Optimizer(const OptimizerSettings& settings, std::span<const Tensor> parameters, Device& device);

  double lr() const { return settings_.lr; }
  void set_lr(double lr);

  // Whether the update is linear in the gradient, so that a product can be added to the weights as
  // it is computed. A GPU could not hold that back after a fault.
  bool takes_products() const;

  // `gradients` has one for each parameter, but those that are the c of one of `products` have not
  // been computed. Nothing changes if `fault` holds one.
  void update(Kernels& kernels, std::span<const float* const> gradients,
              std::span<const Gemm> products, const Fault* fault);

 private:
  OptimizerSettings settings_;
  std::vector<Tensor> moments_;  // What `updates_` points into.
  std::vector<ParameterUpdate> updates_;
  std::vector<ParameterUpdate> remaining_;  // Of one step: those not made by a product.
  Tensor steps_;  // On the device, which alone knows in time whether an update was skipped.
};

}  // namespace hr
