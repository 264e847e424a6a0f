#include "train/updater.hpp"

#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "base/ranges.hpp"

namespace hr {

Recipe Recipe::checked_for(const Graph& graph) const {
  Recipe checked = *this;
  const LrSchedule& schedule = optimizer.schedule;
  require_lr(optimizer.lr);
  with_context([] { return "the schedule"; }, [&] { validate(schedule, optimizer.lr); });
  if (cycles_momentum(schedule)) {
    if (optimizer.kind == OptimizerKind::adagrad) {
      fail(Code::value, "the schedule cycles the momentum, which Adagrad lacks; switch off ",
           "cycle_momentum");
    }
    checked.optimizer.momentum = schedule.max_momentum;
  }
  validate(checked.optimizer);
  if (!groups.empty()) {
    const Names parameters = names_of(graph.trainable_parameters());
    for (const ParamGroup& group : groups) validate(group, parameters);
  }
  require_at_least("accumulate", accumulate, 1);
  require_fraction("ema_decay", ema_decay.value_or(0));
  return checked;
}

bool Recipe::takes_products(const Device& device) const {
  return optimizer.kind == OptimizerKind::sgd && optimizer.momentum == 0 &&
         optimizer.clip_grad_norm == 0 && accumulate == 1 && device.is_host();
}

Sparsity Recipe::sparsity() const {
  const auto decays = [](const ParamGroup& group) { return group.weight_decay > 0; };
  const bool coasts = optimizer.kind == OptimizerKind::sgd
                          ? optimizer.momentum != 0
                          : optimizer.kind != OptimizerKind::adagrad;
  return coasts || optimizer.weight_decay != 0 || std::ranges::any_of(groups, decays)
             ? Sparsity::declared
             : Sparsity::possible;
}

Metadata Recipe::describe() const {
  Metadata parts{{"optimizer", to_string(optimizer)}};
  if (follows_updates(optimizer.schedule) || optimizer.schedule.kind == ScheduleKind::plateau) {
    parts["schedule"] = to_string(optimizer.schedule);
  }
  if (!groups.empty()) parts["param_groups"] = join(groups, std::identity());
  if (accumulate > 1) parts["accumulate"] = concat(accumulate);
  if (ema_decay) parts["ema_decay"] = concat(*ema_decay);
  return parts;
}

TensorMap live_parameters(const Model& model, std::span<const std::string> names) {
  TensorMap live;
  for (const std::string& name : names) {
    live.set(name, model.parameter(model.graph().find_parameter(name)));
  }
  return live;
}

Updater::Updater(Model& model, const Recipe& recipe, const Moved& moved,
                 const std::vector<bool>& is_sparse)
    : model_(model),
      ids_(moved.ids),
      trained_(moved.trained),
      optimizer_(recipe.optimizer, live_parameters(model, std::span(moved.names).first(trained_)),
                 model.device(), recipe.groups),
      statistics_({.lr = 1}, live_parameters(model, std::span(moved.names).subspan(trained_)),
                  model.device()) {
  if (recipe.accumulate > 1) {
    accumulator_.emplace(recipe.accumulate,
                         live_parameters(model, std::span(moved.names).first(trained_)), is_sparse,
                         model.device());
  }
  if (!recipe.ema_decay) return;
  for (const auto& [name, weights] : live_parameters(model, moved.names)) {
    average_.set(name, Tensor::empty(weights.dtype(), weights.shape(), model.device()));
    weights_.push_back(Gradient::of(weights));
  }
  // SGD's `a - lr * (g + weight_decay * a)` is then `a + (1 - decay) * (weights - a)`.
  averager_.emplace(OptimizerSettings{.lr = *recipe.ema_decay - 1, .weight_decay = -1}, average_,
                    model.device());
}

void Updater::update(KernelContext& kernels, std::span<const Gradient> gradients,
                     std::span<const Gemm> products, const Fault* fault, bool holds_weights) {
  const auto trained = gradients.first(trained_);
  const Fault* gate = accumulator_ ? accumulator_->add(kernels, trained, fault) : fault;
  const auto write = [&] {
    optimizer_.update(kernels, accumulator_ ? accumulator_->means() : trained, products, gate);
    if (gradients.size() > trained_)
      statistics_.update(kernels, gradients.subspan(trained_), products, fault);
  };
  holds_weights ? write() : model_.write_weights(ids_, write);
  if (accumulator_) accumulator_->clear(kernels);
  if (averager_) averager_->update(kernels, weights_, {}, gate);
}

int64_t Updater::step_count() const {
  return accumulator_ ? accumulator_->step_count() : optimizer_.update_count();
}

void Updater::restart_average() {
  if (!averager_) return;
  const auto turn = model_.take_turn_to_change();
  for (size_t index = 0; const auto& [name, average] : average_) {
    model_.device().copy(average.data(), weights_[index++].values, average.bytes(),
                         Stream::compute);
  }
}

std::vector<Updater::Part> Updater::state() const {
  return {{"optimizer.", "optimizer state", optimizer_.state()},
          {"accumulator.", "accumulated state", accumulator_ ? accumulator_->state() : TensorMap()},
          {"average.", "average of", average_}};
}

}  // namespace hr
