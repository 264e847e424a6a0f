// All that happens between a step's gradients and the new weights. The device decides whether each
// part takes effect, so a skipped step changes nothing, and the host never waits to find out.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/safetensors.hpp"
#include "graph/sparse_gradients.hpp"
#include "runtime/executor/model.hpp"
#include "train/accumulator.hpp"
#include "train/lr_schedule.hpp"
#include "train/optimizer.hpp"
#include "train/param_groups.hpp"

namespace hr {

// How gradients are to become updates.
struct Recipe {
  OptimizerSettings optimizer;
  std::vector<ParamGroup> groups;
  int64_t accumulate = 1;
  std::optional<double> ema_decay;

  // Refuses one that makes no sense for the graph, and fills in what the schedule implies.
  Recipe checked_for(const Graph& graph) const;

  // Whether the update is linear in a step's gradient, so that a product can be added to the
  // weights as it is computed. A GPU could not hold that back after a fault.
  bool takes_products(const Device& device) const;

  // Where a gradient of zero changes nothing, no table needs to be marked for its rows to be
  // skipped.
  Sparsity sparsity() const;

  // The parts that are in use, as text, but for lr and clipping. Ranks and checkpoints compare it.
  Metadata describe() const;
};

// The parameters that a step changes.
struct Moved {
  Names names;  // First those that are trained, and then the statistics.
  ValueIds ids;
  size_t trained = 0;
};

// The model's own tensors, not copies.
TensorMap live_parameters(const Model& model, std::span<const std::string> names);

// Not for use from several threads.
class Updater {
 public:
  // Some live tensors, whose names in a checkpoint start with `prefix`.
  struct Part {
    const char* prefix;
    const char* noun;  // For messages.
    TensorMap tensors;
  };

  // `recipe` has been checked. `is_sparse` is as in Program.
  Updater(Model& model, const Recipe& recipe, const Moved& moved,
          const std::vector<bool>& is_sparse);

  // `gradients` are those of the trained parameters, which the statistics' steps may follow. The
  // rest is as for Optimizer::update. The caller has the model's turn to change, and if it
  // `holds_weights` for writing, it invalidates what is kept of them too.
  void update(KernelContext& kernels, std::span<const Gradient> gradients,
              std::span<const Gemm> products, const Fault* fault, bool holds_weights = false);

  // Those that were not skipped. Waits for the device.
  int64_t step_count() const;

  Optimizer& optimizer() { return optimizer_; }
  const Optimizer& optimizer() const { return optimizer_; }

  // The moving average of each parameter that moves, live. Empty without an ema_decay.
  const TensorMap& average() const { return average_; }
  void restart_average();

  std::vector<Part> state() const;

 private:
  Model& model_;
  ValueIds ids_;
  size_t trained_;
  std::optional<Accumulator> accumulator_;
  Optimizer optimizer_;
  Optimizer statistics_;  // Plain SGD at a rate of 1, so that a fault skips them too.
  TensorMap average_;
  std::optional<Optimizer> averager_;
  std::vector<Gradient> weights_;  // Which the averager takes for gradients.
};

}  // namespace hr
