// A step whose gradients the caller has made.
#include <algorithm>

#include "base/error.hpp"
#include "base/random.hpp"
#include "graph/weights.hpp"
#include "tensor/fork_guard.hpp"
#include "train/trainer.hpp"

namespace hr {
namespace {

// As float32, for each of `trained`, and undefined where `given` has none.
std::vector<Tensor> checked_gradients(const Graph& graph, const TensorMap& given,
                                      std::span<const std::string> trained) {
  for (const auto& [name, gradient] : given) {
    const Shape& shape = graph.types()[require_named(graph.parameters(), name, "parameter")].shape;
    if (gradient.shape() == shape) continue;
    fail(Code::shape, "the parameter ", quote(name), " has shape ", shape,
         ", but its gradient has shape ", gradient.shape());
  }
  std::vector<Tensor> gradients;
  for (const std::string& name : trained) {
    const Tensor* gradient = given.find(name);
    if (gradient != nullptr)
      gradient->storage()->wait();  // Raises a fault of the call that made it.
    gradients.push_back(gradient != nullptr ? as_weights(name, *gradient) : Tensor());
  }
  if (std::ranges::none_of(gradients, &Tensor::defined)) {
    fail(Code::value,
         "there is no gradient for any parameter that is trained; got: ", list_names(given));
  }
  return gradients;
}

// `gradient` is this rank's own copy: on the transport's device, or without one on the host.
void average_over_ranks(Group& group, DeviceTransport* transport, const Tensor& gradient) {
  group.all_reduce(gradient, transport);
  KernelContext kernels(backend_of(gradient.device()));
  const Tensor ranks = Tensor::empty(DType::float32, {});
  *ranks.data<float>() = static_cast<float>(group.place().world_size);
  const Tensor divisor = ranks.to(gradient.device());
  auto* const values = gradient.data<float>();
  apply(kernels, Operation::of(Binary::divide), {{values}, {divisor.data<float>(), 0}}, values,
        gradient.count());
}

}  // namespace

void Trainer::apply_gradients(const TensorMap& given) {
  const std::lock_guard lock(mutex_);
  DeviceTransport* const transport = device_exchange_ ? &device_exchange_->transport() : nullptr;
  Device& summing = transport != nullptr ? model_->device() : host_device();
  uint64_t present = 0;  // A hash of which parameters have one.
  std::vector<Tensor> tensors = group_->attempt([&] {
    model_->queued_calls().raise_unheard();
    std::vector<Tensor> checked =
        checked_gradients(model_->graph(), given, std::span(moved_.names).first(moved_.trained));
    for (Tensor& tensor : checked) {
      present = derive_key(present, tensor.defined() ? 1 : 0);
      if (!group_->alone() && tensor.defined()) tensor = tensor.copy_to(summing);
    }
    return checked;
  });
  const auto turn = model_->take_turn_to_change();
  if (!group_->alone()) rendezvous_for_step(true, present);
  std::vector<Gradient> gradients(tensors.size());
  for (size_t index = 0; index < tensors.size(); ++index) {
    Tensor& tensor = tensors[index];
    if (!tensor.defined()) continue;
    if (!group_->alone()) average_over_ranks(*group_, transport, tensor);
    tensor = make_usable(tensor, model_->device());
    gradients[index] = Gradient::of(tensor);
  }
  const ForkGuard whole;
  if (finite_check_.passes(nullptr, gradients)) {
    update(gradients, nullptr);
  } else {
    ++steps_;
  }
  leave_open_epoch();
}

}  // namespace hr
