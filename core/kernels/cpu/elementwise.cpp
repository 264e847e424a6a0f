#include <algorithm>
#include <numeric>
#include <type_traits>
#include <utility>

#include "base/thread_pool.hpp"
#include "kernels/cpu/cpu_kernels.hpp"
#include "kernels/formulas.hpp"
#include "tensor/element_cast.hpp"

namespace hr::cpu {
namespace {

// Part of a walk's last axis: where it starts in both operands and in the walk itself.
struct Run {
  WalkOffsets offsets;
  int64_t a_stride;
  int64_t b_stride;
  int64_t first;
  int64_t count;
};

template <class Body>
void for_each_run(const Walk& walk, Body body) {
  const int last = walk.rank - 1;
  parallel_ranges(walk.count, kGrain, [&](int64_t first, int64_t end) {
    const int64_t extent = walk.extent[last];
    for (int64_t skipped = first % extent; first < end; first += extent - skipped, skipped = 0) {
      body(Run{locate(walk, first), walk.a_stride[last], walk.b_stride[last], first,
               std::min(extent - skipped, end - first)});
    }
  });
}

template <class Integer>
void integer_binary(Binary function, const Walk& walk, const void* a, const void* b, void* out) {
  for_each_run(walk, [&](const Run& run) {
    const Integer* x = static_cast<const Integer*>(a) + run.offsets.a;
    const Integer* y = static_cast<const Integer*>(b) + run.offsets.b;
    for (int64_t i = 0; i < run.count; ++i) {
      static_cast<Integer*>(out)[run.first + i] =
          integer_binary_value(function, x[i * run.a_stride], y[i * run.b_stride]);
    }
  });
}

// The axis on which the source is contiguous, if the destination is so on the last. Else -1.
int transposed_axis(const Walk& walk) {
  constexpr int64_t kSmallest = 4;
  const int last = walk.rank - 1;
  if (walk.a_stride[last] == 1 || walk.b_stride[last] != 1 || walk.extent[last] < kSmallest)
    return -1;
  for (int axis = 0; axis < last; ++axis) {
    if (walk.a_stride[axis] == 1 && walk.extent[axis] >= kSmallest) return axis;
  }
  return -1;
}

void copy_transposed(const SimdKernels& simd, Walk walk, int axis, const float* from, float* to) {
  const int last = walk.rank - 1;
  const int64_t rows = std::exchange(walk.extent[last], 1);
  const int64_t columns = std::exchange(walk.extent[axis], 1);
  // The items are the destination's lines, over all the matrices.
  parallel_ranges(walk.count / rows, grain_for(rows), [&](int64_t first, int64_t end) {
    for (int64_t column = first % columns; first < end; first += columns - column, column = 0) {
      const auto [a, b] = locate(walk, first / columns);
      simd.transpose(from + a + column, walk.a_stride[last], to + b + column * walk.b_stride[axis],
                     walk.b_stride[axis], rows, std::min(columns - column, end - first));
    }
  });
}

}  // namespace

void CpuKernels::unary(Activation function, const float* x, float* y, int64_t count) {
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    simd_.unary(function, x + begin, y + begin, end - begin);
  });
}

void CpuKernels::unary_gradient(Activation function, const float* saved, const float* dy, float* dx,
                                int64_t count) {
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    simd_.unary_gradient(function, saved + begin, dy + begin, dx + begin, end - begin);
  });
}

void CpuKernels::binary(Binary function, DType dtype, const Walk& walk, const void* a,
                        const void* b, void* out) {
  if (dtype == DType::int64) return integer_binary<int64_t>(function, walk, a, b, out);
  if (dtype == DType::int32) return integer_binary<int32_t>(function, walk, a, b, out);
  for_each_run(walk, [&](const Run& run) {
    simd_.binary(function, static_cast<const float*>(a) + run.offsets.a, run.a_stride,
                 static_cast<const float*>(b) + run.offsets.b, run.b_stride,
                 static_cast<float*>(out) + run.first, run.count);
  });
}

void CpuKernels::convert(DType from, const void* x, DType to, void* y, int64_t count, float scale) {
  const auto convert_range = [&]<class From, class To>(From, To, int64_t begin, int64_t end) {
    const auto* source = static_cast<const From*>(x);
    auto* target = static_cast<To*>(y);
    if constexpr (!std::is_same_v<To, float>) {
      for (int64_t i = begin; i < end; ++i) target[i] = element_cast<To>(source[i]);
    } else if constexpr (std::is_same_v<From, uint8_t>) {
      simd_.scale_bytes(source + begin, target + begin, end - begin, scale);
    } else {
      for (int64_t i = begin; i < end; ++i) target[i] = element_cast<float>(source[i]) * scale;
    }
  };
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    visit_dtype(from, [&](auto source) {
      visit_dtype(to, [&](auto target) { convert_range(source, target, begin, end); });
    });
  });
}

void CpuKernels::copy(DType dtype, const Walk& walk, const void* from, void* to) {
  if (walk.count == 0) return;
  if (const int axis = transposed_axis(walk); axis >= 0 && size_of(dtype) == sizeof(float)) {
    return copy_transposed(simd_, walk, axis, static_cast<const float*>(from),
                           static_cast<float*>(to));
  }
  visit_dtype(dtype, [&]<class Element>(Element) {
    for_each_run(walk, [&](const Run& run) {
      const Element* source = static_cast<const Element*>(from) + run.offsets.a;
      Element* target = static_cast<Element*>(to) + run.offsets.b;
      if (run.a_stride == 1 && run.b_stride == 1) {
        std::copy_n(source, run.count, target);
      } else {
        for (int64_t i = 0; i < run.count; ++i) target[i * run.b_stride] = source[i * run.a_stride];
      }
    });
  });
}

void CpuKernels::fill(float* y, int64_t count, float value) {
  parallel_ranges(count, kGrain,
                  [&](int64_t begin, int64_t end) { std::fill(y + begin, y + end, value); });
}

void CpuKernels::iota(int64_t* y, int64_t count, int64_t first) { std::iota(y, y + count, first); }

void CpuKernels::dropout(const float* x, float* y, int64_t count, float rate, uint64_t key) {
  parallel_ranges(count, kGrain / 4,
                  [&](int64_t begin, int64_t end) { simd_.dropout(x, y, begin, end, rate, key); });
}

}  // namespace hr::cpu
