#include "tensor/array_view.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace hr {
namespace {

template <int64_t Size>
void pack_line(const std::byte* from, int64_t stride, int64_t count, bool swap, std::byte* out) {
  if (stride == Size && !swap) {
    std::memcpy(out, from, count * Size);
    return;
  }
  for (int64_t i = 0; i < count; ++i, out += Size) {
    std::memcpy(out, from + i * stride, Size);
    if (swap) std::reverse(out, out + Size);
  }
}

// Returns the end of what it wrote.
template <int64_t Size>
std::byte* pack_axis(const ArrayView& layout, int axis, const std::byte* from, std::byte* out) {
  const bool scalar = layout.shape.rank() == 0;
  const int64_t extent = scalar ? 1 : layout.shape[axis];
  if (axis + 1 >= layout.shape.rank()) {
    const auto pack = layout.narrow != nullptr ? layout.narrow->widen : pack_line<Size>;
    pack(from, layout.strides[axis], extent, layout.byte_swapped, out);
    return out + extent * Size;
  }
  for (int64_t i = 0; i < extent; ++i) {
    out = pack_axis<Size>(layout, axis + 1, from + i * layout.strides[axis], out);
  }
  return out;
}

// Null if it can be.
const char* why_not_borrowable(const ArrayView& view) {
  if (view.narrow != nullptr) return "its elements must be widened";
  if (view.byte_swapped) return "its bytes are not in this machine's order";
  if (!view.contiguous()) return "it is not C-contiguous";
  if (reinterpret_cast<uintptr_t>(view.data) % size_of(view.dtype) != 0) {
    return "its address is not aligned to its element size";
  }
  return nullptr;
}

}  // namespace

ArrayView ArrayView::of(const Tensor& tensor) {
  if (!tensor.device().is_host()) {
    fail(Code::device, "host memory is needed, but the tensor is on ", tensor.device().name());
  }
  tensor.storage()->wait();
  return {.data = tensor.data(),
          .dtype = tensor.dtype(),
          .shape = tensor.shape(),
          .strides = contiguous_strides(tensor.shape(), size_of(tensor.dtype())),
          .read_only = tensor.storage()->traits().read_only,
          .owner = tensor.storage()};
}

bool ArrayView::contiguous() const {
  if (shape.count() == 0) return true;
  const Strides packed = contiguous_strides(shape, size_of(dtype));
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != packed[axis]) return false;
  }
  return true;
}

void pack_elements(const ArrayView& layout, const std::byte* data, std::byte* out) {
  if (layout.shape.count() == 0) return;
  visit_dtype(layout.dtype, [&](auto element) { pack_axis<sizeof element>(layout, 0, data, out); });
}

Tensor to_tensor(const ArrayView& view, CopyMode mode) {
  const int64_t bytes = byte_size(view.dtype, view.shape);
  const char* obstacle = why_not_borrowable(view);
  if (obstacle == nullptr && mode != CopyMode::always) {
    const Storage::Traits traits{.read_only = view.read_only};
    return {std::make_shared<BorrowedStorage>(host_device(), view.data, bytes, traits, view.owner),
            0, view.dtype, view.shape};
  }
  if (mode == CopyMode::never) {
    fail(Code::value, "the array cannot be borrowed without a copy: ", obstacle);
  }
  Tensor copy = Tensor::empty(view.dtype, view.shape);
  pack_elements(view, view.data, copy.data());
  return copy;
}

}  // namespace hr
