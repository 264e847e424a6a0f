#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/context.hpp"
#include "kernels/gemm.hpp"
#include "kernels/optimizer.hpp"
#include "kernels/strided.hpp"
#include "tensor/tensor_map.hpp"
#include "train/gradient.hpp"
#include "train/param_groups.hpp"

namespace hr {

// PyTorch's.
OptimizerSettings default_settings(OptimizerKind kind);

void require_lr(double lr);

// All but the schedule.
void validate(const OptimizerSettings& settings);

// The kind, and the settings that it uses but for lr, schedule and clipping: "SGD(momentum=0.9,
// ...)".
std::string to_string(const OptimizerSettings& settings);

// An update rule with its state, for a fixed list of parameters on one device.
class Optimizer {
 public:
  // The settings are not checked, as sums and averages are kept by SGD at negative rates.
  Optimizer(const OptimizerSettings& settings, const TensorMap& parameters, Device& device,
            std::span<const ParamGroup> groups = {});

  const OptimizerSettings& settings() const { return settings_; }
  void set_base_lr(double lr) { settings_.lr = lr; }

  // The rate of the next update. Setting it scales the rest of the schedule. Under a schedule that
  // follows the updates, both wait for the device.
  double lr() const;
  void set_lr(double lr);

  // The live tensors: "updates", and "first_moment.P", "second_moment.P" and "mean_gradient.P" for
  // a parameter P if the rule has them.
  const TensorMap& state() const { return state_; }

  // Those that were not skipped. Waits for the device.
  int64_t update_count() const;

  // The base rate, and where `update` reads it. The caller stores it there after a change.
  Word rate() const;

  // `gradients` has one for each parameter, but those that are the c of one of `products` have not
  // been computed. `products` are sorted by c. One whose count is 0 leaves its parameter alone.
  // Nothing changes if `fault` holds one.
  void update(KernelContext& kernels, std::span<const Gradient> gradients,
              std::span<const Gemm> products, const Fault* fault);

 private:
  OptimizerSettings settings_;
  Tensor lr_;        // On the device, where the update reads it.
  TensorMap state_;  // What the rest points into.
  std::vector<ParameterUpdate> updates_;
  std::vector<Shape> shapes_;
  std::vector<ParameterUpdate> remaining_;  // Of one step: those not made by a product.
  int64_t* steps_;  // On the device, which alone knows in time whether an update was skipped.
};

}  // namespace hr
