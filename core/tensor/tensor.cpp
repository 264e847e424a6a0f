#include "tensor/tensor.hpp"

#include <cstring>

namespace hr {
namespace {

// Pinned, so that the host need not wait for the device to read it.
Tensor stage(const Tensor& like, Device& device) {
  return {device.allocate_pinned(like.bytes()), 0, like.dtype(), like.shape()};
}

// Both are on one device, or one of them is pinned.
void queue_copy(Device& device, const Tensor& to, const Tensor& from) {
  const Pending source = from.storage()->pending();
  device.order_after(Stream::compute, source.event);
  device.order_after(Stream::compute, to.storage()->pending().event);
  device.copy(to.data(), from.data(), from.bytes(), Stream::compute);
  const EventPtr copied = device.record(Stream::compute);
  to.storage()->set_pending({copied, source.verdict});
  if (from.device().is_host()) from.storage()->set_pending({copied, nullptr});
}

}  // namespace

Tensor Tensor::empty(DType dtype, const Shape& shape, Device& device) {
  return {device.allocate(byte_size(dtype, shape)), 0, dtype, shape};
}

Tensor Tensor::zeros(DType dtype, const Shape& shape, Device& device) {
  Tensor tensor = empty(dtype, shape, device);
  const Tensor zeroed = device.is_host() ? tensor : stage(tensor, device);
  std::memset(zeroed.data(), 0, zeroed.bytes());
  if (!device.is_host()) queue_copy(device, tensor, zeroed);
  return tensor;
}

Tensor Tensor::reshape(const Shape& shape) const {
  return {storage_, offset_, dtype_, resolve_reshape(shape_, shape)};
}

Tensor Tensor::to(Device& device) const {
  return &device == &this->device() ? *this : copy_to(device);
}

Tensor Tensor::copy_to(Device& device) const {
  Tensor copy = empty(dtype_, shape_, device);
  copy_elements(copy, *this);
  return copy;
}

void copy_elements(const Tensor& to, const Tensor& from) {
  Device& target = to.device();
  Device& origin = from.device();
  if (target.is_host() && origin.is_host()) {
    from.storage()->wait();
    to.storage()->wait();
    target.copy(to.data(), from.data(), from.bytes(), Stream::compute);
  } else if (&target == &origin) {
    queue_copy(target, to, from);
  } else if (origin.is_host()) {
    const Tensor staged = stage(from, target);
    copy_elements(staged, from);
    queue_copy(target, to, staged);
  } else {
    const Tensor staged = stage(from, origin);
    queue_copy(origin, staged, from);
    copy_elements(to, staged);
  }
}

}  // namespace hr
