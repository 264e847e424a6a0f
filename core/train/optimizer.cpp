#include "train/optimizer.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace hr {
namespace {

void require_size(const char* name, double value) {
  if (std::isfinite(value) && value >= 0) return;
  fail(Code::value, name, " must be a finite number that is not negative, not ", value);
}

void require_fraction(const char* name, double value) {
  if (value >= 0 && value < 1) return;
  fail(Code::value, name, " must be at least 0 and below 1, not ", value);
}

void validate(const OptimizerSettings& settings) {
  if (settings.kind < OptimizerKind::sgd || settings.kind > OptimizerKind::adamw) {
    fail(Code::value, "there is no optimizer of kind ", static_cast<int>(settings.kind));
  }
  require_size("lr", settings.lr);
  require_size("weight_decay", settings.weight_decay);
  if (settings.kind == OptimizerKind::sgd) {
    require_size("momentum", settings.momentum);
    if (settings.nesterov && settings.momentum == 0) fail(Code::value, "nesterov needs momentum");
  } else {
    require_fraction("beta1", settings.beta1);
    require_fraction("beta2", settings.beta2);
    require_size("eps", settings.eps);
  }
}

}  // namespace

OptimizerSettings default_settings(OptimizerKind kind) {
  return {.kind = kind, .weight_decay = kind == OptimizerKind::adamw ? 0.01 : 0};
}

Optimizer::Optimizer(const OptimizerSettings& settings, std::span<const Tensor> parameters,
                     Device& device)
    : settings_(settings), steps_(Tensor::zeros(DType::int64, {}, device)) {
  validate(settings);
  const bool adam = settings.kind != OptimizerKind::sgd;
  for (const Tensor& parameter : parameters) {
    const auto moment = [&] {
      return moments_.emplace_back(Tensor::zeros(DType::float32, parameter.shape(), device))
          .data<float>();
    };
    updates_.push_back({.weights = parameter.data<float>(),
                        .first_moment = adam || settings.momentum != 0 ? moment() : nullptr,
                        .second_moment = adam ? moment() : nullptr,
                        .count = parameter.count()});
  }
}

void Optimizer::set_lr(double lr) {
  require_size("lr", lr);
  settings_.lr = lr;
}

bool Optimizer::takes_products() const {
  return settings_.kind == OptimizerKind::sgd && settings_.momentum == 0 &&
         settings_.clip_grad_norm == 0 && steps_.device().is_host();
}

void Optimizer::update(Kernels& kernels, std::span<const float* const> gradients,
                       std::span<const Gemm> products, const Fault* fault) {
  remaining_.clear();
  for (size_t index = 0; index < updates_.size(); ++index) {
    const auto product = std::ranges::find(products, gradients[index], &Gemm::c);
    if (product == products.end()) {
      remaining_.emplace_back(updates_[index]).gradient = gradients[index];
      continue;
    }
    Gemm descent = *product;
    descent.c = updates_[index].weights;
    descent.accumulate = true;
    descent.product_scale = static_cast<float>(-settings_.lr);
    descent.c_scale = static_cast<float>(1 - settings_.lr * settings_.weight_decay);
    kernels.gemm(descent);
  }
  kernels.update(settings_, remaining_, steps_.data<int64_t>(), fault);
}

}  // namespace hr
