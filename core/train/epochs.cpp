// What a trainer does between the epochs of a fit: its history, its best weights and its plateaus.
#include <utility>

#include "base/error.hpp"
#include "tensor/fork_guard.hpp"
#include "train/trainer.hpp"

namespace hr {
namespace {

TensorMap host_copies(const TensorMap& tensors) {
  TensorMap copies;
  for (const auto& [name, tensor] : tensors) copies.set(name, tensor.copy_to(host_device()));
  return copies;
}

// Whether a fit can go on from the best epoch of one that was cancelled.
bool continues(const BestEpoch& best, const Monitor& monitor) {
  const bool lacks_weights = monitor.keep_best && best.epoch >= 0 && best.weights.size() == 0;
  return best.goal == monitor.goal() && !lacks_weights;
}

}  // namespace

TensorMap Trainer::history() const {
  const auto lock = mutex_.lock_unless_held();
  return history_.columns();
}

int64_t Trainer::best_epoch() const {
  const auto lock = mutex_.lock_unless_held();
  return best_.epoch;
}

void Trainer::report_metric(double value, Mode mode) {
  if (recipe_.optimizer.schedule.kind != ScheduleKind::plateau) {
    fail(Code::state, "only a PlateauSchedule takes a metric, and this trainer has none");
  }
  const std::lock_guard lock(mutex_);
  watch_for_plateau(value, mode);
}

void Trainer::watch_for_plateau(double value, Mode mode) {
  const LrSchedule& schedule = recipe_.optimizer.schedule;
  if (schedule.kind != ScheduleKind::plateau) return;
  Optimizer& optimizer = updater_.optimizer();
  optimizer.set_base_lr(plateau_.report(schedule, optimizer.settings().lr, value, mode));
}

void Trainer::open_epoch(TensorMap sums, bool resumed) {
  const std::lock_guard lock(mutex_);
  const ForkGuard whole;
  for (const auto& [name, sum] : sums) {
    const Tensor* earlier = open_epoch_.sums.find(name);
    if (resumed && earlier != nullptr) copy_elements(sum, *earlier);
  }
  open_epoch_ = {.sums = std::move(sums)};
}

void Trainer::note_end_of_batches(const Feeder::State& end) {
  const std::lock_guard lock(mutex_);
  open_epoch_.end = end;
}

void Trainer::close_epoch(std::span<const Scalar> means, double score, const Monitor* monitor) {
  const std::lock_guard lock(mutex_);
  const auto turn = model_->take_turn_to_change();
  const ForkGuard whole;
  std::vector<Scalar> row{{"steps", static_cast<double>(counted_steps())},
                          {"lr", updater_.optimizer().lr()}};
  for (const auto& [name, mean] : means) {
    if (name != "steps" && name != "lr") row.push_back({name, mean});
  }
  if (monitor != nullptr) {
    compare_with_best(score, *monitor);
  } else {
    best_ = {.epoch = best_.epoch};  // A cancelled fit has not been resumed, and so is over.
  }
  history_.append(row);
  plateau_.watch(monitor != nullptr ? monitor->goal() : "");
  watch_for_plateau(score, monitor != nullptr ? monitor->mode : Mode::min);
  open_epoch_ = {};
}

void Trainer::compare_with_best(double score, const Monitor& monitor) {
  if (!continues(best_, monitor)) best_ = {.goal = monitor.goal()};
  if (!improves(monitor.mode, score, best_.score, monitor.min_delta)) {
    ++best_.epochs_since;
    return;
  }
  BestEpoch best{.goal = monitor.goal(), .score = score, .epoch = history_.size()};
  if (monitor.keep_best) {
    best.weights = host_copies(live_parameters(*model_, moved_.names));
    best.average = host_copies(updater_.average());
  }
  best_ = std::move(best);
}

bool Trainer::is_out_of_patience(const Monitor& monitor) const {
  const std::lock_guard lock(mutex_);
  return monitor.patience && continues(best_, monitor) && best_.epochs_since >= *monitor.patience;
}

void Trainer::end_fit(const Monitor& monitor) {
  const std::lock_guard lock(mutex_);
  if (!continues(best_, monitor)) return;
  const auto turn = model_->take_turn_to_change();
  const ForkGuard whole;
  if (monitor.keep_best) {
    model_->overwrite_parameters(best_.weights);
    for (const auto& [name, best] : best_.average) copy_elements(updater_.average().at(name), best);
  }
  best_ = {.epoch = best_.epoch};
}

}  // namespace hr
