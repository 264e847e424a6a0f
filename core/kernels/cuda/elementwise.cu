// Kernels over contiguous elements. They wait on memory, so a function's kind stays a run-time
// value: the branch on it is uniform, and one kernel serves all kinds.
#include "base/random.hpp"
#include "kernels/cuda/cuda_kernels.hpp"
#include "kernels/cuda/pack.cuh"
#include "kernels/formulas.hpp"

namespace hr::cuda {
namespace {

template <class To, class From>
void convert_elements(Queue queue, const From* x, To* y, int64_t count, float scale) {
  for_each_pack(queue, count, [=] __device__(Slice slice) {
    const float factor = scale;  // nvcc cannot capture from inside `if constexpr`.
    const auto convert = [&](From value) {
      if constexpr (std::is_same_v<To, float>) {
        return element_cast<To>(value) * factor;
      } else {
        return element_cast<To>(value);
      }
    };
    store(y, slice, map(convert, load(x, slice)));
  });
}

template <class To, class From>
void rescale_elements(Queue queue, const From* x, To* y, int64_t count,
                      const Conversion& conversion) {
  const auto scale = static_cast<RescalingType<To, From>>(conversion.scale);
  const auto offset = static_cast<RescalingType<To, From>>(conversion.offset);
  for_each_pack(queue, count, [=] __device__(Slice slice) {
    const auto convert = [&](From value) { return rescale<To>(value, scale, offset); };
    store(y, slice, map(convert, load(x, slice)));
  });
}

// Calls `visitor` with both pointers as their element types'.
template <class Visitor>
void visit_pointers(DType from, const void* x, DType to, void* y, Visitor visitor) {
  visit_dtype(from, [&]<class From>(From) {
    visit_dtype(to,
                [&]<class To>(To) { visitor(static_cast<const From*>(x), static_cast<To*>(y)); });
  });
}

}  // namespace

void CudaKernels::unary(Activation function, const float* x, float* y, int64_t count) {
  for_each_pack(queue_, count, [=] __device__(Slice slice) {
    const auto apply = [&](float in) {
      return unary_value<Math>(function.kind, function.alpha, in);
    };
    store(y, slice, map(apply, load(x, slice)));
  });
}

void CudaKernels::unary_gradient(Activation function, const float* saved, const float* dy,
                                 float* dx, int64_t count) {
  for_each_pack(queue_, count, [=] __device__(Slice slice) {
    const auto apply = [&](float kept, float gradient) {
      return unary_gradient_value<Math>(function.kind, function.alpha, kept, gradient);
    };
    store(dx, slice, map(apply, load(saved, slice), load(dy, slice)));
  });
}

void CudaKernels::convert(DType from, const void* x, DType to, void* y, int64_t count,
                          float scale) {
  visit_pointers(from, x, to, y, [&](const auto* in, auto* out) {
    convert_elements(queue_, in, out, count, scale);
  });
}

void widen(Queue queue, const Conversion& conversion, const void* from, void* to, int64_t count) {
  visit_pointers(conversion.from, from, conversion.to, to, [&](const auto* in, auto* out) {
    if constexpr (sizeof *out > sizeof *in) {
      if (conversion.rescales()) return rescale_elements(queue, in, out, count, conversion);
    }
    convert_elements(queue, in, out, count, 1);
  });
}

void CudaKernels::fill(float* y, int64_t count, float value) {
  for_each_pack(queue_, count, [=] __device__(Slice slice) {
    store(y, slice, Pack<float>{{value, value, value, value}});
  });
}

void CudaKernels::iota(int64_t* y, int64_t count, int64_t first) {
  for_each(queue_, count, [=] __device__(int64_t index) { y[index] = first + index; });
}

void CudaKernels::dropout(const float* x, float* y, int64_t count, float rate, uint64_t key) {
  const float scale = 1 / (1 - rate);
  for_each_pack(queue_, count, [=] __device__(Slice slice) {
    const Pack<float> values = load(x, slice);
    const auto keep = [&](int lane) {
      return random_unit(key, slice.first + lane) < rate ? 0.0F : values.lanes[lane] * scale;
    };
    store(y, slice, generate(keep));
  });
}

void CudaKernels::zero_padding(const Padding& padding, const float* x, float* y, int64_t count) {
  for_each_pack(queue_, count, [=] __device__(Slice slice) {
    Pack<float> values = load(x, slice);
    for_each_lane(slice.size, [&](int lane) {
      if (!is_valid(padding, slice.first + lane)) values.lanes[lane] = 0;
    });
    store(y, slice, values);
  });
}

}  // namespace hr::cuda
