#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "data/feeder.hpp"
#include "runtime/model.hpp"
#include "train/epoch_means.hpp"
#include "train/optimizer.hpp"

namespace hr {

struct TrainerOptions {
  std::string loss = "loss";
  std::optional<Names> parameters;  // All of them, if absent.
  std::optional<double> clip_grad_norm;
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

 private:
  std::shared_ptr<const Executable> compile_step(const Names& outputs, bool weights) const;

  // Runs a call whose results are `output_count` outputs, then the gradients, and applies those.
  void learn(Call& call, size_t output_count);

  std::shared_ptr<Model> model_;
  std::string loss_;
  Names trained_;  // Those asked for that the loss depends on.
  Optimizer optimizer_;
  std::shared_ptr<const Executable> bare_step_;
  std::shared_ptr<const Executable> measured_step_;
  mutable std::mutex mutex_;
  int64_t steps_ = 0;
};

}  // namespace hr
