#include "train/epoch_means.hpp"

#include <cmath>

#include "base/error.hpp"

namespace hr {

std::vector<double> means_of(const std::vector<RunningMean>& sums) {
  std::vector<double> means;
  means.reserve(sums.size());
  for (const auto& [total, weight] : sums) means.push_back(weight > 0 ? total / weight : NAN);
  return means;
}

std::vector<RunningMean> pooled(Group& group, const std::vector<RunningMean>& own) {
  const std::vector<RunningMean> all = group.gather(own);
  std::vector<RunningMean> sums(own.size());
  for (size_t index = 0; index < all.size(); ++index) {
    sums[index % own.size()].total += all[index].total;
    sums[index % own.size()].weight += all[index].weight;
  }
  return sums;
}

EpochMeans::EpochMeans(const Model& model, const Names& outputs)
    : model_(model), outputs_(outputs) {
  const Graph& graph = model.graph();
  for (const std::string& name : outputs) {
    const ValueType& type = graph.types()[require_named(graph.outputs(), name, "output")];
    if (type.dtype != DType::float32) {
      fail(Code::dtype, "the output ", quote(name), " is ", type.dtype,
           ", but a mean needs float32");
    }
    one_per_batch_.push_back(type.shape.known());
  }
  sums_ = Tensor::zeros(DType::float64, {std::ssize(outputs), 2}, model.device());
}

void EpochMeans::add(const Call& call, int64_t rows) {
  for (size_t index = 0; index < one_per_batch_.size() && rows > 0; ++index) {
    const Tensor& values = call.result(index);
    const Tensor& items = call.result(call.result_count() - call.output_count() + index);
    const double weight = one_per_batch_[index] && !items.defined() ? static_cast<double>(rows) : 1;
    kernel::accumulate(call.kernels(), sums_.data<RunningMean>() + index, values.data<float>(),
                       values.count(), weight, items.defined() ? items.data<float>() : nullptr);
  }
}

void EpochMeans::add_unless_failed(const Call& call, int64_t rows) {
  const Workspace::Scope scratch(call.kernels().workspace());
  auto* const before = call.kernels().scratch<std::byte>(sums_.bytes());
  model_.device().copy(before, sums_.data(), sums_.bytes(), Stream::compute);
  add(call, rows);
  kernel::roll_back(call.kernels(), call.fault(), before, sums_.data(), sums_.bytes());
}

TensorMap EpochMeans::sums() const {
  TensorMap views;
  for (int64_t index = 0; const std::string& name : outputs_) {
    views.set(name, {sums_.storage(), index++ * int64_t{sizeof(RunningMean)}, DType::float64, {2}});
  }
  return views;
}

std::vector<RunningMean> EpochMeans::read() const {
  const Tensor sums = sums_.to(host_device());
  model_.queued_calls().raise_unheard();
  return {sums.data<RunningMean>(), sums.data<RunningMean>() + one_per_batch_.size()};
}

}  // namespace hr
