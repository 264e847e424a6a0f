// The kernels of a training step, with PyTorch's optimizer arithmetic written once for every back
// end. `Math` is as in functions.hpp.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/portable.hpp"
#include "kernels/lr_schedule.hpp"
#include "kernels/registry.hpp"
#include "kernels/types.hpp"

namespace hr {

// Floats that should be numbers from -limit to limit.
struct FiniteSpan {
  const float* data = nullptr;
  int64_t count = 0;
  float limit = FLT_MAX;
};

// A weighted mean in the making.
struct RunningMean {
  double total = 0;
  double weight = 0;
};

// The values are those of hr_optimizer_kind.
enum class OptimizerKind : int32_t { sgd = 1, adam, adamw, rmsprop, adagrad };

HR_PORTABLE bool is_adam(OptimizerKind kind) {
  return kind == OptimizerKind::adam || kind == OptimizerKind::adamw;
}

struct OptimizerSettings {
  OptimizerKind kind = OptimizerKind::sgd;
  bool nesterov = false;
  bool centered = false;
  double lr = 1e-3;         // The base rate, which the schedule scales.
  double weight_decay = 0;  // The kernel takes each parameter's own instead.
  double momentum = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double alpha = 0.99;
  double lr_decay = 0;
  double initial_accumulator_value = 0;
  double clip_grad_norm = 0;  // 0 means no clipping.
  LrSchedule schedule = {};
};

// `count` floats each, unless the gradient is sparse.
struct ParameterUpdate {
  float* weights = nullptr;
  const float* gradient = nullptr;
  float* first_moment = nullptr;   // Adam's, or the momentum. Null without one.
  float* second_moment = nullptr;  // Null for SGD. Adagrad's is a sum.
  int64_t count = 0;

  // Unless `width` is 0, the gradient is sparse: it is (count / width, width), and its row i is for
  // row rows[i] of the others. No row is named twice. Where rows[i] is negative, the gradient's row
  // holds zeros and is for none.
  const int64_t* rows = nullptr;
  int64_t width = 0;

  float* mean_gradient = nullptr;  // Null but for centered RMSprop.
  double lr_scale = 1;
  double weight_decay = 0;
};

// What changes from one update to the next. It lies on the device, so that the launches do not.
struct StepState {
  int64_t* steps = nullptr;
  const double* lr = nullptr;  // In place of the settings' own.
};

// The scalars of one update, worked out in double precision and rounded once.
struct UpdateRule {
  OptimizerKind kind;
  bool nesterov;
  double lr;              // As scheduled.
  double corrected_lr;    // With Adam's first bias correction, or Adagrad's decay.
  float gradient_scale;   // From clipping.
  float momentum;         // SGD and RMSprop
  float first_rate;       // 1 - beta1
  float second_rate;      // 1 - beta2, or RMSprop's 1 - alpha
  float second_unbiased;  // 1 / sqrt(1 - beta2^step)
  float eps;
  float largest;  // FLT_MAX. Given a constant, GCC would compare and blend to take a minimum.

  // These three are one parameter's. See for_parameter.
  float coupled_decay = 0;  // Of the weights, added to the gradient.
  float weight_scale = 1;   // AdamW's decoupled decay.
  float step_size = 0;
};

// `step` counts from 1. `squared_norm` is of all gradients, and is read only when clipping.
HR_PORTABLE UpdateRule update_rule(const OptimizerSettings& settings, double base_lr, int64_t step,
                                   double squared_norm) {
  const bool adam = is_adam(settings.kind);
  const auto count = static_cast<double>(step);
  const double lr = scheduled_lr(settings.schedule, base_lr, step - 1);
  const double momentum =
      scheduled_momentum(settings.schedule, adam ? settings.beta1 : settings.momentum, step - 1);
  const double lr_decay = settings.kind == OptimizerKind::adagrad ? settings.lr_decay : 0;
  const double second_bias = adam ? 1 - pow(settings.beta2, count) : 1;
  const double clip =
      settings.clip_grad_norm > 0 ? settings.clip_grad_norm / (sqrt(squared_norm) + 1e-6) : 1;
  constexpr double kLeastEps = 0x1p-63;  // The root of the largest second moment that is flushed.
  return {
      .kind = settings.kind,
      .nesterov = settings.nesterov,
      .lr = lr,
      .corrected_lr = lr / (adam ? 1 - pow(momentum, count) : 1 + (count - 1) * lr_decay),
      .gradient_scale = static_cast<float>(clip > 1 ? 1 : clip),
      .momentum = static_cast<float>(momentum),
      .first_rate = static_cast<float>(1 - momentum),
      .second_rate = static_cast<float>(1 - (adam ? settings.beta2 : settings.alpha)),
      .second_unbiased = static_cast<float>(1 / sqrt(second_bias)),
      .eps = static_cast<float>(settings.eps > kLeastEps ? settings.eps : kLeastEps),
      .largest = FLT_MAX,
  };
}

HR_PORTABLE UpdateRule for_parameter(UpdateRule rule, const ParameterUpdate& parameter) {
  rule.step_size = static_cast<float>(rule.corrected_lr * parameter.lr_scale);
  if (rule.kind == OptimizerKind::adamw) {
    const double lr = rule.lr * parameter.lr_scale;
    rule.weight_scale = static_cast<float>(1 - lr * parameter.weight_decay);
  } else {
    rule.coupled_decay = static_cast<float>(parameter.weight_decay);
  }
  // SparseAdam adds eps before it corrects the second moment's bias, and Adam after.
  if (parameter.width > 0) rule.eps *= rule.second_unbiased;
  return rule;
}

template <class Real>
HR_PORTABLE Real effective_gradient(const UpdateRule& rule, Real weight, Real gradient) {
  return gradient * rule.gradient_scale + weight * rule.coupled_decay;
}

// Once its gradient stops, a moment decays into the subnormals, where rounding keeps it for good
// and processors are slow. So does a weight under weight decay.
template <class Math, class Real>
HR_PORTABLE Real flush_subnormal(Real x) {
  const Real magnitude = x > -x ? x : -x;
  return magnitude < FLT_MIN ? Math::splat(0) : x;
}

template <class Math, class Real>
HR_PORTABLE Real at_most_largest(const UpdateRule& rule, Real x) {
  return x < rule.largest ? x : Math::splat(rule.largest);
}

// Moves the running mean of the gradient's square, and returns it as it was before flushing. The
// square of a finite gradient may overflow. As in PyTorch, the moment then stays infinite.
template <class Math, class Real>
HR_PORTABLE Real move_second_moment(const UpdateRule& rule, Real gradient, Real& second) {
  const Real finite = at_most_largest<Math>(rule, second);
  const Real moved = second + (gradient * gradient - finite) * rule.second_rate;
  second = moved < FLT_MIN ? Math::splat(0) : moved;
  return moved;
}

// Each of these returns the new weight.

template <class Real>
HR_PORTABLE Real sgd_update(const UpdateRule& rule, Real weight, Real gradient) {
  return weight - effective_gradient(rule, weight, gradient) * rule.step_size;
}

template <class Math, class Real>
HR_PORTABLE Real momentum_update(const UpdateRule& rule, Real weight, Real gradient,
                                 Real& velocity) {
  gradient = effective_gradient(rule, weight, gradient);
  velocity = flush_subnormal<Math>(velocity * rule.momentum + gradient);
  const Real direction = rule.nesterov ? gradient + velocity * rule.momentum : velocity;
  return flush_subnormal<Math>(weight - direction * rule.step_size);
}

template <class Math, class Real>
HR_PORTABLE Real adam_update(const UpdateRule& rule, Real weight, Real gradient, Real& first,
                             Real& second) {
  gradient = effective_gradient(rule, weight, gradient);
  const Real mean = first + (gradient - first) * rule.first_rate;
  const Real variance = move_second_moment<Math>(rule, gradient, second);
  const Real spread = Math::sqrt(variance) * rule.second_unbiased + rule.eps;
  first = flush_subnormal<Math>(mean);
  return flush_subnormal<Math>(weight * rule.weight_scale - mean / spread * rule.step_size);
}

// Without momentum, `velocity` is zero. Unless it is `centered`, `mean` is ignored.
template <class Math, class Real>
HR_PORTABLE Real rmsprop_update(const UpdateRule& rule, bool centered, Real weight, Real gradient,
                                Real& velocity, Real& second, Real& mean) {
  gradient = effective_gradient(rule, weight, gradient);
  Real variance = move_second_moment<Math>(rule, gradient, second);
  if (centered) {
    mean = flush_subnormal<Math>(mean + (gradient - mean) * rule.second_rate);
    variance = variance - at_most_largest<Math>(rule, mean * mean);
    variance = variance < 0.0F ? Math::splat(0) : variance;  // Rounding can take it there.
  }
  const Real scaled = gradient / (Math::sqrt(variance) + rule.eps);
  velocity = flush_subnormal<Math>(velocity * rule.momentum + scaled);
  return flush_subnormal<Math>(weight - velocity * rule.step_size);
}

template <class Math, class Real>
HR_PORTABLE Real adagrad_update(const UpdateRule& rule, Real weight, Real gradient, Real& squares) {
  gradient = effective_gradient(rule, weight, gradient);
  squares = flush_subnormal<Math>(squares + gradient * gradient);
  const Real scaled = gradient / (Math::sqrt(squares) + rule.eps);
  return flush_subnormal<Math>(weight - scaled * rule.step_size);
}

HR_PORTABLE bool holds_fault(const Fault* fault) { return fault != nullptr && fault->site != 0; }

namespace kernel {

// Adds `count` values to `mean`, each with `weight`, times *weight_factor if that is not null.
inline constinit Kernel<void(RunningMean* mean, Input values, int64_t count, double weight,
                             const float* weight_factor)>
    accumulate{"accumulate"};

// Unless `fault` holds one already, reports the first span that has a NaN or passes its limit. The
// fault's value is that span's index.
inline constinit Kernel<void(std::span<const FiniteSpan> spans, Fault* fault)> check_finite{
    "check_finite"};

// If `fault` holds one by then, overwrites `to` with `from`, or with zeros if that is null.
inline constinit Kernel<void(const Fault* fault, const std::byte* from, std::byte* to,
                             int64_t bytes)>
    roll_back{"roll_back"};

// Clips the gradients by their joint norm, counts a step and updates every parameter, unless
// `fault` (may be null) holds one by then: in that case nothing changes.
inline constinit Kernel<void(const OptimizerSettings& settings,
                             std::span<const ParameterUpdate> updates, StepState state,
                             const Fault* fault)>
    update{"update"};

}  // namespace kernel

}  // namespace hr
