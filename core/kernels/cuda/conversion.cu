// A feeder's conversion to a larger element type, on the copy stream.
#include "kernels/conversion.hpp"
#include "kernels/cuda/device/cuda_device.hpp"
#include "kernels/cuda/simt/pack.cuh"

namespace hr::cuda {
namespace {

template <class To, class From>
void widen_elements(Queue queue, const From* x, To* y, int64_t count,
                    const Conversion& conversion) {
  const auto scale = static_cast<RescalingType<To, From>>(conversion.scale);
  const auto offset = static_cast<RescalingType<To, From>>(conversion.offset);
  const bool rescales = conversion.rescales();
  for_each_pack(queue, count, [=] __device__(Slice slice) {
    const auto convert = [&](From value) {
      return rescales ? rescale<To>(value, scale, offset) : element_cast<To>(value);
    };
    store(y, slice, map(convert, load(x, slice)));
  });
}

}  // namespace

void widen(int index, const Conversion& conversion, const void* from, void* to, int64_t count) {
  const Queue queue = cuda_device(index).queue(Stream::copy);
  visit_dtype(conversion.from, [&]<class From>(From) {
    visit_dtype(conversion.to, [&]<class To>(To) {
      if constexpr (sizeof(To) > sizeof(From)) {
        widen_elements(queue, static_cast<const From*>(from), static_cast<To*>(to), count,
                       conversion);
      }
    });
  });
}

}  // namespace hr::cuda
