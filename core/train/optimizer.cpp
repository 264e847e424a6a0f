#include "train/optimizer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "kernels/devices.hpp"
#include "kernels/strided.hpp"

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
  require_lr(settings.lr);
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

void require_lr(double lr) { require_size("lr", lr); }

std::string to_string(const OptimizerSettings& settings) {
  if (settings.kind == OptimizerKind::sgd) {
    return concat("SGD(momentum=", settings.momentum, ", weight_decay=", settings.weight_decay,
                  settings.nesterov ? ", nesterov)" : ")");
  }
  return concat(settings.kind == OptimizerKind::adam ? "Adam" : "AdamW", "(betas=(", settings.beta1,
                ", ", settings.beta2, "), eps=", settings.eps,
                ", weight_decay=", settings.weight_decay, ")");
}

bool takes_products(const OptimizerSettings& settings, const Device& device) {
  return settings.kind == OptimizerKind::sgd && settings.momentum == 0 &&
         settings.clip_grad_norm == 0 && device.is_host();
}

Sparsity sparsity_for(const OptimizerSettings& settings) {
  const bool plain =
      settings.kind == OptimizerKind::sgd && settings.momentum == 0 && settings.weight_decay == 0;
  return plain ? Sparsity::possible : Sparsity::declared;
}

Optimizer::Optimizer(const OptimizerSettings& settings, const TensorMap& parameters, Device& device)
    : settings_(settings),
      kernels_(backend_of(device)),
      lr_(Tensor::empty(DType::float64, {}, device)) {
  validate(settings);
  const auto add_state = [&](const std::string& name, DType dtype, const Shape& shape) {
    const Tensor zeros = Tensor::zeros(dtype, shape, device);
    state_.set(name, zeros);
    return zeros;
  };
  steps_ = add_state("updates", DType::int64, {}).data<int64_t>();
  const bool adam = settings.kind != OptimizerKind::sgd;
  for (const TensorMap::Entry& parameter : parameters) {
    const auto moment = [&](const char* prefix) {
      return add_state(prefix + parameter.name, DType::float32, parameter.tensor.shape())
          .data<float>();
    };
    updates_.push_back(
        {.weights = parameter.tensor.data<float>(),
         .first_moment = adam || settings.momentum != 0 ? moment("first_moment.") : nullptr,
         .second_moment = adam ? moment("second_moment.") : nullptr,
         .count = parameter.tensor.count()});
    shapes_.push_back(parameter.tensor.shape());
  }
}

void Optimizer::set_lr(double lr) {
  require_lr(lr);
  settings_.lr = lr;
}

int64_t Optimizer::update_count() const {
  return *state_.at("updates").to(host_device()).data<int64_t>();
}

void Optimizer::update(std::span<const Gradient> gradients, std::span<const Gemm> products,
                       const Fault* fault) {
  remaining_.clear();
  for (size_t index = 0; index < updates_.size(); ++index) {
    const auto& [values, count, rows] = gradients[index];
    if (count == 0) continue;
    const auto product = std::ranges::lower_bound(products, values, {}, &Gemm::c);
    if (product == products.end() || product->c != values) {
      ParameterUpdate& update = remaining_.emplace_back(updates_[index]);
      if (rows != nullptr) update.width = update.count / shapes_[index][0];
      update.gradient = values;
      update.count = count;
      update.rows = rows;
      continue;
    }
    Gemm descent = *product;
    descent.c = updates_[index].weights;
    descent.accumulate = true;
    descent.product_scale = static_cast<float>(-settings_.lr);
    descent.c_scale = static_cast<float>(1 - settings_.lr * settings_.weight_decay);
    kernel::gemm(kernels_, descent);
  }
  if (stored_lr_ != settings_.lr) {
    kernel::store_word(kernels_, lr_.data(), std::bit_cast<uint64_t>(settings_.lr));
    stored_lr_ = settings_.lr;
  }
  OptimizerSettings fixed = settings_;
  fixed.lr = 0;
  kernel::update(kernels_, fixed, remaining_, {steps_, lr_.data<double>()}, fault);
}

}  // namespace hr
