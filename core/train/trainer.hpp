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
#include "train/group/device_exchange.hpp"
#include "train/group/group.hpp"
#include "train/group/host_exchange.hpp"
#include "train/history.hpp"
#include "train/updater.hpp"

namespace hr {

struct TrainerOptions {
  std::string loss = "loss";
  std::optional<Names> parameters;  // All of them, if absent.
  std::optional<double> clip_grad_norm;
  std::vector<CarryLink> carry;
  std::shared_ptr<Group> group = std::make_shared<Group>();
  std::vector<ParamGroup> param_groups;
  int64_t accumulate = 1;
  std::optional<double> ema_decay;
};

void require_checkpoint_name(std::string_view path);

// Updates a model's parameters. Steps from several threads take turns.
class Trainer {
 public:
  Trainer(std::shared_ptr<Model> model, const OptimizerSettings& settings,
          const TrainerOptions& options);

  const std::shared_ptr<Model>& model() const { return model_; }
  const std::shared_ptr<Group>& group() const { return group_; }
  const std::string& loss() const { return loss_; }

  // As in Optimizer.
  double lr() const;
  void set_lr(double lr);

  int64_t steps() const;
  OnNonFinite on_non_finite() const;
  void set_on_non_finite(OnNonFinite policy);

  // Those of the steps whose gradients were thrown away. Waits for the device.
  int64_t skipped_steps() const;

  TensorMap step(const TensorMap& batch, const Names& outputs);

  // A step with the caller's gradients, by parameter. Waits for the device.
  void apply_gradients(const TensorMap& given);

  // For a PlateauSchedule in a loop of one's own.
  void report_metric(double value, Mode mode);

  // A new model, with the average as its weights.
  std::shared_ptr<Model> ema_model() const;

  // See History. The best epoch is a row of it, or -1.
  TensorMap history() const;
  int64_t best_epoch() const;

  // The next step starts from a state of zeros.
  void reset_carry();

  // `feeder` may be null. These four are in checkpoint.cpp.
  void save(std::string_view path, const Feeder* feeder) const;
  void load(std::string_view path, Feeder* feeder);
  Metadata metadata() const;
  void set_metadata(Metadata metadata);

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

  const std::vector<CarryLink>& carry_links() const { return carry_.links(); }

  // A fit's epoch adds to the live `sums`. If it is `resumed`, they get those of its earlier part.
  void open_epoch(TensorMap sums, bool resumed);
  void note_end_of_batches(const Feeder::State& end);

  // Adds a row to the history. `score` is the monitored metric, or the loss if `monitor` is null.
  void close_epoch(std::span<const Scalar> means, double score, const Monitor* monitor);
  bool is_out_of_patience(const Monitor& monitor) const;

  // Goes back to the best weights if they are kept. The next fit looks for a best epoch of its own.
  void end_fit(const Monitor& monitor);

 private:
  // What a checkpoint holds beside the live tensors, checked and ready to be taken.
  struct Resumption;

  Moved find_moved(const std::optional<Names>& chosen) const;
  Request request_for(Names outputs, bool weights, Names wrt) const;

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
  void learn_alone(Call& call, const StepSamples& samples, EpochMeans* means);
  void update(std::span<const Gradient> gradients, const Fault* fault);
  int64_t counted_steps() const;
  void leave_open_epoch();
  void watch_for_plateau(double value, Mode mode);
  void compare_with_best(double score, const Monitor& monitor);
  TensorMap rank_state(const Feeder* feeder) const;
  TensorMap shared_state() const;
  Resumption check_checkpoint(const TensorMap& saved, const Feeder* feeder) const;

  // These are in group_steps.cpp. A call is null on a rank without a batch.
  void join_ranks();
  uint64_t step_terms(uint64_t more = 0) const;
  bool learn_with_ranks(Call* call, const StepSamples& samples, EpochMeans* means);
  bool learn_through_host(Call* call, const StepSamples& samples, EpochMeans* means);
  bool learn_on_device(Call* call, const StepSamples& samples, EpochMeans* means);
  bool rendezvous_for_step(bool has_batch, uint64_t terms = 0);

  std::shared_ptr<Model> model_;
  std::shared_ptr<Group> group_;
  std::string loss_;
  Recipe recipe_;
  Carry carry_;
  Moved moved_;
  std::shared_ptr<const Executable> bare_step_;
  Updater updater_;
  FiniteCheck finite_check_;
  KernelContext kernels_{model_->backend()};  // For updates that are no call's sequel.
  Replays replays_;

  // A trainer has one of these, unless its group is this process alone.
  std::unique_ptr<HostExchange> host_exchange_;
  std::shared_ptr<DeviceExchange> device_exchange_;

  uint64_t agreed_ = 0;  // A hash of what the ranks have found alike.
  mutable TurnLock mutex_;
  std::atomic<uint64_t> reserved_by_{0};  // A thread's number.
  uint64_t seed_ = 0;                     // With the count of steps, all of the random state.
  int64_t steps_ = 0;                     // With those that the ranks have found void.
  Plateau plateau_;
  History history_;
  BestEpoch best_;
  OpenEpoch open_epoch_;
  Metadata metadata_;  // The user's own.
};

}  // namespace hr
