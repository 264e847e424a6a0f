#include "tensor/tensor_index.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "tensor/array_view.hpp"

namespace hr {
namespace {

struct Positions {
  int64_t first;
  int64_t count;
  int64_t step;
};

Positions positions_of(const AxisIndex& index, int axis, int64_t extent) {
  const auto from_start = [&](int64_t at) { return at < 0 ? at + extent : at; };
  if (index.step == 0) {
    if (index.start < -extent || index.start >= extent) {
      fail(Code::index, "the index ", index.start, " is out of range for axis ", axis,
           ", whose extent is ", extent);
    }
    return {from_start(index.start), 1, 0};
  }
  // A longer step reaches no further, and could overflow.
  const int64_t step = std::clamp(index.step, -extent - 1, extent + 1);
  const int64_t lowest = step < 0 ? -1 : 0;
  const int64_t first = std::clamp(from_start(index.start), lowest, lowest + extent);
  const int64_t end = std::clamp(from_start(index.stop), lowest, lowest + extent);
  const int64_t distance = step < 0 ? first - end : end - first;
  return {first, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0, step};
}

}  // namespace

Tensor index_tensor(const Tensor& tensor, std::span<const AxisIndex> indices) {
  const Shape& shape = tensor.shape();
  if (std::ssize(indices) > shape.rank()) {
    fail(Code::index, "got ", indices.size(), " indices for a tensor of shape ", shape);
  }
  const Strides strides = contiguous_strides(shape, size_of(tensor.dtype()));
  ArrayView view{.dtype = tensor.dtype()};
  // In bytes: where the view's first element lies in the storage, and how far others lie from it.
  int64_t offset = tensor.data() - tensor.storage()->data();
  int64_t before = 0;
  int64_t after = size_of(tensor.dtype());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const AxisIndex index = axis < std::ssize(indices) ? indices[axis] : AxisIndex{0, INT64_MAX, 1};
    const auto [first, count, step] = positions_of(index, axis, shape[axis]);
    offset += first * strides[axis];
    if (step == 0) continue;
    view.strides[view.shape.rank()] = step * strides[axis];
    view.shape.push_back(count);
    (step < 0 ? before : after) += (count - 1) * std::abs(step) * strides[axis];
  }
  if (view.shape.count() == 0) return Tensor::empty(view.dtype, view.shape, tensor.device());
  if (view.contiguous()) return {tensor.storage(), offset, view.dtype, view.shape};

  // Indexing is for looking at values, so a device's are gathered on the host too.
  const Tensor reach =
      Tensor(tensor.storage(), offset - before, DType::uint8, {before + after}).to(host_device());
  view.data = ArrayView::of(reach).data + before;
  return to_tensor(view, CopyMode::always).to(tensor.device());
}

}  // namespace hr
