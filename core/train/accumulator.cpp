#include "train/accumulator.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace hr {
namespace {

TensorMap zeros_like(const TensorMap& tensors) {
  TensorMap zeros;
  for (const auto& [name, like] : tensors) {
    zeros.set(name, Tensor::zeros(like.dtype(), like.shape(), like.device()));
  }
  return zeros;
}

Tensor unused_rows(int64_t count, Device& device) {
  const Tensor rows = Tensor::empty(DType::int64, {count});
  std::fill_n(rows.data<int64_t>(), count, -1);
  return rows.to(device);
}

}  // namespace

Accumulator::Accumulator(int64_t every, const TensorMap& parameters,
                         const std::vector<bool>& is_sparse, Device& device)
    : every_(every),
      totals_(zeros_like(parameters)),
      adder_({.lr = -1 / static_cast<double>(every)}, totals_, device),
      gate_(Tensor::zeros(DType::int64, {sizeof(Fault) / sizeof(int64_t)}, device)) {
  state_.set("steps", adder_.state().at("updates"));
  for (const auto& [name, total] : totals_) {
    GradientSum sum{total.data<float>(), total.count()};
    state_.set("sum." + name, total);
    if (is_sparse[sums_.size()] && sum.count > 0) {
      const Tensor rows = unused_rows(total.shape()[0], device);
      state_.set("rows." + name, rows);
      sum.used_rows = rows.data<int64_t>();
      sum.width = sum.count / rows.count();
    }
    sums_.push_back(sum);
    means_.push_back({sum.values, sum.count, sum.used_rows});
  }
}

const Fault* Accumulator::add(KernelContext& kernels, std::span<const Gradient> gradients,
                              const Fault* fault) {
  adder_.update(kernels, gradients, {}, fault);
  for (size_t index = 0; index < sums_.size(); ++index) {
    const GradientSum& sum = sums_[index];
    const Gradient& gradient = gradients[index];
    if (sum.width == 0) continue;
    kernel::mark_rows(kernels, gradient.rows, gradient.count / sum.width, sum.used_rows, fault);
  }
  auto* const gate = gate_.data<Fault>();
  kernel::gate_update(kernels, state_.at("steps").data<int64_t>(), every_, fault, gate);
  return gate;
}

void Accumulator::clear(KernelContext& kernels) {
  kernel::clear_sums(kernels, sums_, gate_.data<Fault>());
}

void Accumulator::require_intact(const TensorMap& state) {
  for (const auto& [name, tensor] : state) {
    if (!name.starts_with("rows.")) continue;
    for (int64_t row = 0; row < tensor.count(); ++row) {
      const int64_t mark = tensor.data<int64_t>()[row];
      if (mark == row || mark == -1) continue;
      fail(Code::format, "it is corrupt: ", quote(name), " has ", mark, " at ", row);
    }
  }
}

}  // namespace hr
