// Host memory as callers have it: with any strides, alignment and byte order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "tensor/narrow_type.hpp"
#include "tensor/tensor.hpp"

namespace hr {

struct ArrayView {
  std::byte* data = nullptr;  // The element whose indices are all zero.
  DType dtype = DType::float32;
  Shape shape;
  Strides strides{};  // In bytes.
  bool byte_swapped = false;
  const NarrowType* narrow = nullptr;  // What the elements are stored as, if not as `dtype`.
  bool read_only = false;
  std::shared_ptr<const void> owner;

  // Of a host tensor, once its pending work is done.
  static ArrayView of(const Tensor& tensor);

  bool contiguous() const;
};

// Writes the elements at `data`, laid out as `layout` says, to `out` in C order, native byte order
// and `dtype`. `data` is apart from the layout so that one layout can serve every row of an array.
void pack_elements(const ArrayView& layout, const std::byte* data, std::byte* out);

// The values are those of hr_copy_mode.
enum class CopyMode : int32_t { if_needed, never, always };

Tensor to_tensor(const ArrayView& view, CopyMode mode);

}  // namespace hr
