#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/locks.hpp"
#include "data/feeder.hpp"
#include "runtime/executor/model.hpp"
#include "train/carry.hpp"
#include "train/epoch_means.hpp"
#include "train/finite_check.hpp"
#include "train/group/gradient_exchange.hpp"
#include "train/group/group.hpp"
#include "train/optimizer.hpp"

namespace hr {

struct TrainerOptions {
  std::string loss = "loss";
  std::optional<Names> parameters;  // All of them, if absent.
  std::optional<double> clip_grad_norm;
  std::vector<CarryLink> carry;
  std::shared_ptr<Group> group = std::make_shared<Group>();
};

// Updates a model's parameters. Steps from several threads take turns.
class Trainer {
 public:
  Trainer(std::shared_ptr<Model> model, OptimizerSettings settings, const TrainerOptions& options);

  const Model& model() const { return *model_; }
  Group& group() const { return *group_; }
  const std::string& loss() const { return loss_; }
  double lr() const;
  void set_lr(double lr);
  int64_t steps() const;
  OnNonFinite on_non_finite() const;
  void set_on_non_finite(OnNonFinite policy);

  // Those of the steps that made no update. Waits for the device.
  int64_t skipped_steps() const;

  TensorMap step(const TensorMap& batch, const Names& outputs);

  // The next step starts from a state of zeros.
  void reset_carry();

  // `feeder` may be null. These two are in checkpoint.cpp.
  void save(std::string_view path, const Feeder* feeder) const;
  void load(std::string_view path, Feeder* feeder);

  // The rest is for jobs.

  // A step that also gives `outputs`, with their weights if `weights`.
  std::shared_ptr<const Executable> compile_step(Names outputs, bool weights) const;

  // The step's outputs are added to `means`.
  void step(const std::shared_ptr<const Executable>& executable, const Batch& batch,
            EpochMeans& means);

  // For a rank that has run out of batches: takes the next step with the others, and adds nothing
  // to it. False, without a step, once all have run out.
  bool step_without_batch();

  // Between these, a job's thread waits for the other ranks at times that no other thread can
  // foresee. So in a group, no other may save or load.
  void reserve_for_this_thread();
  void end_reservation() { reserved_by_ = 0; }

  // A state of their own, for calls that compute `outputs` outside training.
  Carry carry_for(const Names& outputs) const;

 private:
  // The parameters that a step changes.
  struct Moved {
    Names names;  // First those that are trained, and then the statistics.
    ValueIds ids;
    size_t trained = 0;
  };

  Moved find_moved(const std::optional<Names>& chosen) const;
  Request request_for(Names outputs, bool weights, Names wrt) const;
  TensorMap live_parameters(std::span<const std::string> names) const;
  void join_ranks();

  // The feeder's position is held first, so that it is not that of a batch still to be trained on.
  struct CheckpointLocks {
    std::unique_lock<TurnLock> position;
    std::unique_lock<TurnLock> trainer;
  };
  CheckpointLocks lock_for_checkpoint(const Feeder* feeder) const;

  // The caller of these holds the mutex. `means` may be null.
  uint64_t step_key() const;
  Call prepare(std::shared_ptr<const Executable> executable, const TensorMap& batch) const;
  void learn(Call& call, const Executable& executable, int64_t rows, EpochMeans* means);
  void learn_alone(Call& call, const float* loss, int64_t rows, EpochMeans* means);
  void update_with_ranks(const Call* call, int64_t rows, EpochMeans* means);
  bool rendezvous_for_step(bool has_batch);
  void update(std::span<const Gradient> gradients, std::span<const Gemm> products,
              const Fault* fault);

  std::shared_ptr<Model> model_;
  std::shared_ptr<Group> group_;
  std::string loss_;
  bool postpones_products_;
  Sparsity sparsity_;
  Carry carry_;
  Moved moved_;
  Optimizer optimizer_;
  Optimizer statistics_;  // Plain SGD at a rate of 1, so that a fault skips them too.
  FiniteCheck finite_check_;
  std::shared_ptr<const Executable> bare_step_;
  std::unique_ptr<GradientExchange> exchange_;  // Null if the group is this process alone.
  uint64_t agreed_ = 0;                         // A hash of what the ranks have found alike.
  mutable TurnLock mutex_;
  std::atomic<uint64_t> reserved_by_{0};  // A thread's number.
  uint64_t seed_ = 0;                     // With `steps_`, all of the random state.
  int64_t steps_ = 0;
};

}  // namespace hr
