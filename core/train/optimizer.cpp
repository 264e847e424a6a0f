#include "train/optimizer.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "train/lr_schedule.hpp"

namespace hr {
namespace {

Tensor filled(const Shape& shape, double value, Device& device) {
  if (value == 0) return Tensor::zeros(DType::float32, shape, device);
  const Tensor tensor = Tensor::empty(DType::float32, shape);
  std::fill_n(tensor.data<float>(), tensor.count(), static_cast<float>(value));
  return tensor.to(device);
}

}  // namespace

OptimizerSettings default_settings(OptimizerKind kind) {
  switch (kind) {
    case OptimizerKind::adamw: return {.kind = kind, .weight_decay = 0.01};
    case OptimizerKind::rmsprop: return {.kind = kind, .lr = 0.01};
    case OptimizerKind::adagrad: return {.kind = kind, .lr = 0.01, .eps = 1e-10};
    default: return {.kind = kind};
  }
}

void require_lr(double lr) { require_size("lr", lr); }

void validate(const OptimizerSettings& settings) {
  require_lr(settings.lr);
  require_size("weight_decay", settings.weight_decay);
  switch (settings.kind) {
    case OptimizerKind::sgd:
      if (settings.nesterov && settings.momentum == 0) fail(Code::value, "nesterov needs momentum");
      return require_size("momentum", settings.momentum);
    case OptimizerKind::adam:
    case OptimizerKind::adamw:
      require_fraction("beta1", settings.beta1);
      require_fraction("beta2", settings.beta2);
      return require_size("eps", settings.eps);
    case OptimizerKind::rmsprop:
      require_fraction("alpha", settings.alpha);
      require_size("momentum", settings.momentum);
      return require_size("eps", settings.eps);
    case OptimizerKind::adagrad:
      require_size("lr_decay", settings.lr_decay);
      require_size("initial_accumulator_value", settings.initial_accumulator_value);
      return require_size("eps", settings.eps);
  }
  fail(Code::value, "there is no optimizer of kind ", static_cast<int>(settings.kind));
}

std::string to_string(const OptimizerSettings& settings) {
  const std::string shared = concat("eps=", settings.eps, ", weight_decay=", settings.weight_decay);
  switch (settings.kind) {
    case OptimizerKind::sgd:
      return concat("SGD(momentum=", settings.momentum, ", weight_decay=", settings.weight_decay,
                    settings.nesterov ? ", nesterov)" : ")");
    case OptimizerKind::rmsprop:
      return concat("RMSprop(alpha=", settings.alpha, ", momentum=", settings.momentum, ", ",
                    shared, settings.centered ? ", centered)" : ")");
    case OptimizerKind::adagrad:
      return concat("Adagrad(lr_decay=", settings.lr_decay, ", ", shared, ")");
    default:
      return concat(settings.kind == OptimizerKind::adam ? "Adam" : "AdamW", "(betas=(",
                    settings.beta1, ", ", settings.beta2, "), ", shared, ")");
  }
}

Optimizer::Optimizer(const OptimizerSettings& settings, const TensorMap& parameters, Device& device,
                     std::span<const ParamGroup> groups)
    : settings_(settings), lr_(Tensor::empty(DType::float64, {})) {
  *lr_.data<double>() = settings.lr;
  lr_ = lr_.to(device);
  state_.set("updates", Tensor::zeros(DType::int64, {}, device));
  steps_ = state_.at("updates").data<int64_t>();
  const OptimizerKind kind = settings.kind;
  const bool adagrad = kind == OptimizerKind::adagrad;
  for (const TensorMap::Entry& parameter : parameters) {
    const auto moment = [&](bool needed, const char* prefix, double value = 0) -> float* {
      if (!needed) return nullptr;
      const Tensor tensor = filled(parameter.tensor.shape(), value, device);
      state_.set(prefix + parameter.name, tensor);
      return tensor.data<float>();
    };
    ParameterUpdate update{
        .weights = parameter.tensor.data<float>(),
        .first_moment =
            moment(is_adam(kind) || (settings.momentum != 0 && !adagrad), "first_moment."),
        .second_moment = moment(kind != OptimizerKind::sgd, "second_moment.",
                                adagrad ? settings.initial_accumulator_value : 0),
        .count = parameter.tensor.count(),
        .mean_gradient =
            moment(kind == OptimizerKind::rmsprop && settings.centered, "mean_gradient."),
        .weight_decay = settings.weight_decay};
    if (const ParamGroup* group = group_of(groups, parameter.name)) {
      update.lr_scale = group->lr_scale;
      update.weight_decay = group->weight_decay.value_or(settings.weight_decay);
    }
    updates_.push_back(update);
    shapes_.push_back(parameter.tensor.shape());
  }
}

double Optimizer::lr() const {
  const LrSchedule& schedule = settings_.schedule;
  return follows_updates(schedule) ? scheduled_lr(schedule, settings_.lr, update_count())
                                   : settings_.lr;
}

void Optimizer::set_lr(double lr) {
  require_lr(lr);
  const LrSchedule& schedule = settings_.schedule;
  const double base = follows_updates(schedule) ? base_lr_for(schedule, lr, update_count()) : lr;
  require_lr(base);
  settings_.lr = base;
}

int64_t Optimizer::update_count() const {
  return *state_.at("updates").to(host_device()).data<int64_t>();
}

Word Optimizer::rate() const { return {lr_.data(), std::bit_cast<uint64_t>(settings_.lr)}; }

void Optimizer::update(KernelContext& kernels, std::span<const Gradient> gradients,
                       std::span<const Gemm> products, const Fault* fault) {
  remaining_.clear();
  for (size_t index = 0; index < updates_.size(); ++index) {
    const auto& [values, count, rows] = gradients[index];
    if (count == 0) continue;
    const auto product = std::ranges::lower_bound(products, values, {}, result_of);
    if (product == products.end() || result_of(*product) != values) {
      ParameterUpdate& update = remaining_.emplace_back(updates_[index]);
      if (rows != nullptr) update.width = update.count / shapes_[index][0];
      update.gradient = values;
      update.count = count;
      update.rows = rows;
      continue;
    }
    // Only the host postpones products, so the count of updates is at hand.
    const double rate =
        scheduled_lr(settings_.schedule, settings_.lr, *steps_) * updates_[index].lr_scale;
    Gemm descent = *product;
    descent.c = updates_[index].weights;
    descent.accumulate = true;
    descent.product_scale = static_cast<float>(-rate);
    descent.c_scale = static_cast<float>(1 - rate * updates_[index].weight_decay);
    kernel::gemm(kernels, descent);
  }
  OptimizerSettings fixed = settings_;
  fixed.lr = 0;
  kernel::update(kernels, fixed, remaining_, {steps_, lr_.data<double>()}, fault);
}

}  // namespace hr
