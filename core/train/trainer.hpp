#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "data/feeder.hpp"
#include "runtime/model.hpp"
#include "train/carry.hpp"
#include "train/epoch_means.hpp"
#include "train/optimizer.hpp"

namespace hr {

struct TrainerOptions {
  std::string loss = "loss";
  std::optional<Names> parameters;  // All of them, if absent.
  std::optional<double> clip_grad_norm;
  std::vector<CarryLink> carry;
};

// The parameters that a step changes.
struct Moved {
  Names trained;     // Those asked for that the loss depends on.
  Names statistics;  // Of the layers that the loss depends on.
};

// Updates a model's parameters. Steps from several threads take turns.
class Trainer {
 public:
  Trainer(std::shared_ptr<Model> model, OptimizerSettings settings, const TrainerOptions& options);

  const Model& model() const { return *model_; }
  const std::string& loss() const { return loss_; }
  double lr() const;
  void set_lr(double lr);

  TensorMap step(const TensorMap& batch, const Names& outputs);

  // A step whose loss is added to `mean_loss`.
  void step(const Batch& batch, EpochMeans& mean_loss);

  // The next step starts from a state of zeros.
  void reset_carry();

  // A state of their own, for calls that compute `outputs` outside training.
  Carry carry_for(const Names& outputs) const;

 private:
  std::shared_ptr<const Executable> compile_step(const Names& outputs, bool weights) const;

  // Runs a call, keeps its state and applies its gradients. The caller holds the mutex.
  void learn(Call& call);

  std::shared_ptr<Model> model_;
  std::string loss_;
  Moved moved_;
  Optimizer optimizer_;
  Optimizer statistics_;  // Plain SGD at a rate of 1, so that a fault skips them too.
  Carry carry_;
  std::shared_ptr<const Executable> bare_step_;
  std::shared_ptr<const Executable> measured_step_;
  mutable std::mutex mutex_;
  int64_t steps_ = 0;
};

}  // namespace hr
