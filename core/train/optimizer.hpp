#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/sparse_gradients.hpp"
#include "kernels/context.hpp"
#include "kernels/gemm.hpp"
#include "kernels/optimizer.hpp"
#include "tensor/tensor_map.hpp"
#include "train/gradient.hpp"

namespace hr {

// PyTorch's.
OptimizerSettings default_settings(OptimizerKind kind);

void require_lr(double lr);

// The kind, and the settings that it uses but for lr and clipping: "SGD(momentum=0.9, ...)".
std::string to_string(const OptimizerSettings& settings);

// Whether the update is linear in the gradient, so that a product can be added to the weights as it
// is computed. A GPU could not hold that back after a fault.
bool takes_products(const OptimizerSettings& settings, const Device& device);

// Where a gradient of zero changes nothing, no table needs to be marked for its rows to be skipped.
Sparsity sparsity_for(const OptimizerSettings& settings);

// An update rule with its state, for a fixed list of parameters on one device.
class Optimizer {
 public:
  Optimizer(const OptimizerSettings& settings, const TensorMap& parameters, Device& device);

  const OptimizerSettings& settings() const { return settings_; }
  void set_lr(double lr);

  // The live tensors: "updates", and "first_moment.P" and "second_moment.P" for a parameter P if
  // the rule has them.
  const TensorMap& state() const { return state_; }

  // Those that were not skipped. Waits for the device.
  int64_t update_count() const;

  // `gradients` has one for each parameter, but those that are the c of one of `products` have not
  // been computed. `products` are sorted by c. Nothing changes if `fault` holds one.
  void update(std::span<const Gradient> gradients, std::span<const Gemm> products,
              const Fault* fault);

 private:
  OptimizerSettings settings_;
  KernelContext kernels_;
  Tensor lr_;  // On the device, where the update reads it.
  std::optional<double> stored_lr_;
  TensorMap state_;  // What the rest points into.
  std::vector<ParameterUpdate> updates_;
  std::vector<Shape> shapes_;
  std::vector<ParameterUpdate> remaining_;  // Of one step: those not made by a product.
  int64_t* steps_;  // On the device, which alone knows in time whether an update was skipped.
};

}  // namespace hr
