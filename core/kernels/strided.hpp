// Loops through strided memory, and the kernels that only move or make elements.
#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "kernels/registry.hpp"

namespace hr {

// A loop over `extent`, last axis fastest, through two operands. Strides are in elements, and may
// be zero or negative. There is at least one axis.
struct StridedLoop {
  static constexpr int kMaxAxes = 8;
  int rank = 0;
  int64_t count = 0;  // The product of the extents.
  int64_t extent[kMaxAxes] = {};
  int64_t a_stride[kMaxAxes] = {};
  int64_t b_stride[kMaxAxes] = {};
};

struct StridedOffsets {
  int64_t a;
  int64_t b;
};

// Where the loop's two operands are at its step `index`.
HR_PORTABLE StridedOffsets locate(const StridedLoop& loop, int64_t index) {
  StridedOffsets offsets{0, 0};
  for (int axis = loop.rank - 1; axis >= 0 && index != 0; --axis) {
    const int64_t position = index % loop.extent[axis];
    index /= loop.extent[axis];
    offsets.a += position * loop.a_stride[axis];
    offsets.b += position * loop.b_stride[axis];
  }
  return offsets;
}

// Step state for store_word. There is none if `address` is null.
struct Word {
  void* address = nullptr;
  uint64_t bits = 0;
};

namespace kernel {

// The loop's operand a is `from`, and b is `to`. A GPU converts between float32 and bfloat16.
inline constinit Kernel<void(const StridedLoop& loop, Input from, Output to)> copy{"copy"};

// y[i] = first + i.
inline constinit Kernel<void(int64_t* y, int64_t count, int64_t first)> iota{"iota"};

// Stores 8 bytes in the order of the stream. It is how step state reaches a device.
inline constinit Kernel<void(void* to, uint64_t bits)> store_word{"store_word"};

// y[i] = 0 where random_unit(derive_key(*key, stream), i) < rate, and x[i] * (1 / (1 - rate))
// elsewhere.
inline constinit Kernel<void(Input x, Output y, int64_t count, float rate, const uint64_t* key,
                             uint64_t stream)>
    dropout{"dropout"};

}  // namespace kernel

}  // namespace hr
