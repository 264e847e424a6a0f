// PyTorch's optimizer arithmetic, written once for every back end. `Math` is as in formulas.hpp.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.hpp"
#include "kernels/types.hpp"

namespace hr {

// The scalars of one update, worked out in double precision and rounded once.
struct UpdateRule {
  bool nesterov;
  float gradient_scale;   // From clipping.
  float coupled_decay;    // Of the weights, added to the gradient.
  float weight_scale;     // AdamW's decoupled decay.
  float step_size;        // The learning rate, with Adam's first bias correction.
  float momentum;         // SGD
  float first_rate;       // 1 - beta1
  float second_rate;      // 1 - beta2
  float second_unbiased;  // 1 / sqrt(1 - beta2^step)
  float eps;
};

// `step` counts from 1. `squared_norm` is of all gradients, and is read only when clipping.
HR_PORTABLE UpdateRule update_rule(const OptimizerSettings& settings, int64_t step,
                                   double squared_norm) {
  const bool adam = settings.kind != OptimizerKind::sgd;
  const bool decoupled = settings.kind == OptimizerKind::adamw;
  const double first_bias = adam ? 1 - pow(settings.beta1, static_cast<double>(step)) : 1;
  const double second_bias = adam ? 1 - pow(settings.beta2, static_cast<double>(step)) : 1;
  const double clip =
      settings.clip_grad_norm > 0 ? settings.clip_grad_norm / (sqrt(squared_norm) + 1e-6) : 1;
  return {
      .nesterov = settings.nesterov,
      .gradient_scale = static_cast<float>(clip > 1 ? 1 : clip),
      .coupled_decay = static_cast<float>(decoupled ? 0 : settings.weight_decay),
      .weight_scale = static_cast<float>(decoupled ? 1 - settings.lr * settings.weight_decay : 1),
      .step_size = static_cast<float>(settings.lr / first_bias),
      .momentum = static_cast<float>(settings.momentum),
      .first_rate = static_cast<float>(1 - settings.beta1),
      .second_rate = static_cast<float>(1 - settings.beta2),
      .second_unbiased = static_cast<float>(1 / sqrt(second_bias)),
      .eps = static_cast<float>(settings.eps),
  };
}

template <class Real>
HR_PORTABLE Real effective_gradient(const UpdateRule& rule, Real weight, Real gradient) {
  return gradient * rule.gradient_scale + weight * rule.coupled_decay;
}

// Each of these returns the new weight.

template <class Real>
HR_PORTABLE Real sgd_update(const UpdateRule& rule, Real weight, Real gradient) {
  return weight - effective_gradient(rule, weight, gradient) * rule.step_size;
}

template <class Real>
HR_PORTABLE Real momentum_update(const UpdateRule& rule, Real weight, Real gradient,
                                 Real& velocity) {
  gradient = effective_gradient(rule, weight, gradient);
  velocity = velocity * rule.momentum + gradient;
  return weight - (rule.nesterov ? gradient + velocity * rule.momentum : velocity) * rule.step_size;
}

template <class Math, class Real>
HR_PORTABLE Real adam_update(const UpdateRule& rule, Real weight, Real gradient, Real& first,
                             Real& second) {
  gradient = effective_gradient(rule, weight, gradient);
  first += (gradient - first) * rule.first_rate;
  second += (gradient * gradient - second) * rule.second_rate;
  const Real spread = Math::sqrt(second) * rule.second_unbiased + rule.eps;
  return weight * rule.weight_scale - first / spread * rule.step_size;
}

}  // namespace hr
