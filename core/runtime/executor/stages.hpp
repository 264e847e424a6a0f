// Running the stages before a call's last one. See runtime/compiler/stages.hpp.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/executor/model.hpp"

namespace hr {

class StepObserver;

// A plan, and the tensors that it is to run on.
struct Stage {
  std::shared_ptr<const Executable> executable;
  std::shared_ptr<const Executable::Bound> bound;
  ValueTypes types;  // In the order of the executable's inputs, as is the next.
  std::vector<Tensor> inputs;

  // Held since an earlier stage, so that all of them read one version of the weights.
  std::shared_ptr<WeightLock::Reading> weights;
};

// What the earlier stages run with.
struct EarlierStages {
  uint64_t random_key = 0;
  StepObserver* observer = nullptr;
  WeightCache* cache = nullptr;  // In place of the model's.
};

// Checks the inputs, and runs nothing.
Stage first_stage(const Model& model, std::shared_ptr<const Executable> executable,
                  const TensorMap& inputs);

// Runs stages from this one on, until one is left that gives the request's results.
Stage last_stage(const Model& model, Stage stage, const EarlierStages& options);

}  // namespace hr
