#include "tensor/tensor_index.hpp"

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "tensor/array_view.hpp"

namespace hr {
namespace {

struct Positions {
  int64_t first;
  int64_t count;
  int64_t step;
};

Positions positions_of(const Subscript& subscript, int axis, int64_t extent) {
  const auto from_start = [&](int64_t at) { return at < 0 ? at + extent : at; };
  if (subscript.kind == Subscript::Kind::index) {
    if (subscript.index < -extent || subscript.index >= extent) {
      fail(Code::index, "the index ", subscript.index, " is out of range for axis ", axis,
           ", whose extent is ", extent);
    }
    return {from_start(subscript.index), 1, 1};
  }
  if (subscript.step == 0) fail(Code::value, "a slice's step must not be zero");
  // A longer step reaches no further, and could overflow.
  const int64_t step = std::clamp(subscript.step, -extent - 1, extent + 1);
  const int64_t lowest = step < 0 ? -1 : 0;
  const int64_t first = std::clamp(from_start(subscript.start), lowest, lowest + extent);
  const int64_t end = std::clamp(from_start(subscript.stop), lowest, lowest + extent);
  const int64_t distance = step < 0 ? first - end : end - first;
  return {first, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0, step};
}

// With a whole slice for each axis that the ellipsis, or the end, stands for.
std::vector<Subscript> for_all_axes(std::span<const Subscript> subscripts, int rank) {
  using enum Subscript::Kind;
  const int unnamed = unnamed_axes(subscripts, rank);
  std::vector<Subscript> all(subscripts.begin(), subscripts.end());
  const auto gap = std::ranges::find(all, ellipsis, &Subscript::kind);
  all.insert(gap != all.end() ? all.erase(gap) : gap, unnamed, {.kind = slice});
  return all;
}

}  // namespace

Tensor index_tensor(const Tensor& tensor, std::span<const Subscript> subscripts) {
  const Shape& shape = tensor.shape();
  const Strides strides = contiguous_strides(shape, size_of(tensor.dtype()));
  ArrayView view{.dtype = tensor.dtype()};
  // In bytes: where the view's first element lies in the storage, and how far others lie from it.
  int64_t offset = tensor.data() - tensor.storage()->data();
  int64_t before = 0;
  int64_t after = size_of(tensor.dtype());
  for (int axis = 0; const Subscript& subscript : for_all_axes(subscripts, shape.rank())) {
    if (subscript.kind == Subscript::Kind::new_axis) {
      view.shape.push_back(1);
      continue;
    }
    const auto [first, count, step] = positions_of(subscript, axis, shape[axis]);
    const int64_t stride = strides[axis++];
    offset += first * stride;
    if (subscript.kind == Subscript::Kind::index) continue;
    view.shape.push_back(count);
    view.strides[view.shape.rank() - 1] = step * stride;
    (step < 0 ? before : after) += (count - 1) * std::abs(step) * stride;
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
