#include "tensor/tensor.hpp"

#include <algorithm>
#include <cstring>

#include "tensor/staging.hpp"

namespace hr {
namespace {

// Pinned, so that the host need not wait for the device to read it.
Tensor stage(const Tensor& like, Device& device) {
  return {device.allocate_pinned(like.bytes()), 0, like.dtype(), like.shape()};
}

// Its bytes from `first` on, as many as one staging buffer takes.
Tensor piece_of(const Tensor& tensor, int64_t first) {
  return {tensor.storage(),
          tensor.data() - tensor.storage()->data() + first,
          DType::uint8,
          {std::min(kStagingPieceBytes, tensor.bytes() - first)}};
}

// An empty tensor has one piece too, so that its pending work is passed on.
template <class Visit>
void for_each_piece(const Tensor& tensor, Visit visit) {
  for (int64_t first = 0; first == 0 || first < tensor.bytes(); first += kStagingPieceBytes) {
    visit(first);
  }
}

// Both are on one device, or one of them is pinned. `from` may be the longer.
void queue_copy(Device& device, const Tensor& to, const Tensor& from) {
  const Pending source = from.storage()->pending();
  device.order_after(Stream::compute, source.event);
  device.order_after(Stream::compute, to.storage()->pending().event);
  device.copy(to.data(), from.data(), to.bytes(), Stream::compute);
  const EventPtr copied = device.record(Stream::compute);
  to.storage()->set_pending({copied, source.error});
  if (from.device().is_host()) from.storage()->set_pending({copied, nullptr});
}

}  // namespace

Tensor Tensor::empty(DType dtype, const Shape& shape, Device& device) {
  return {device.allocate(byte_size(dtype, shape)), 0, dtype, shape};
}

Tensor Tensor::zeros(DType dtype, const Shape& shape, Device& device) {
  Tensor tensor = empty(dtype, shape, device);
  const Tensor zeroed = device.is_host() ? tensor : stage(piece_of(tensor, 0), device);
  std::memset(zeroed.data(), 0, zeroed.bytes());
  if (device.is_host()) return tensor;
  for_each_piece(tensor,
                 [&](int64_t first) { queue_copy(device, piece_of(tensor, first), zeroed); });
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
  } else {
    StagingLimit limit;
    for_each_piece(from, [&](int64_t first) {
      const Tensor piece = piece_of(from, first);
      limit.make_room(piece.bytes());
      const Tensor staged = stage(piece, target.is_host() ? origin : target);
      origin.is_host() ? copy_elements(staged, piece) : queue_copy(origin, staged, piece);
      if (target.is_host()) return copy_elements(piece_of(to, first), staged);
      staged.storage()->wait();
      staged.storage()->set_pending({});  // It is another device's, and over.
      queue_copy(target, piece_of(to, first), staged);
      limit.add(piece.bytes(), staged.storage()->pending().event);
    });
  }
}

}  // namespace hr
