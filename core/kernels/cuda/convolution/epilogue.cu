#include "kernels/cuda/convolution/epilogue.cuh"
#include "kernels/cuda/convolution/passes.hpp"
#include "kernels/cuda/simt/divisor.cuh"
#include "kernels/cuda/simt/pack.cuh"

namespace hr::cuda {

void apply_epilogue(Queue queue, const Convolution& conv, const ConvolutionEpilogue& epilogue,
                    float* y) {
  const int64_t pixels = output_pixels(conv);
  const Divisor packs(runs_of(kPackSize, pixels));
  const Divisor channels(conv.out_channels);
  const int64_t at_once = images_at_once(conv);
  for (int64_t first = 0; first < conv.batch; first += at_once) {
    const int64_t planes = std::min(at_once, conv.batch - first) * conv.out_channels;
    const int64_t start = first * conv.out_channels * pixels;
    for_each(queue, planes * packs.value(), [=] __device__(int64_t index) {
      const auto [plane, pack] = packs.divide(static_cast<int>(index));
      const int64_t pixel = int64_t{pack} * kPackSize;
      const Slice slice{start + plane * pixels + pixel, 1, pack_size(pixels - pixel)};
      const ChannelAffine affine(epilogue, channels.divide(plane).remainder);
      const auto finish = [&](float sum, float residual) {
        return rectified(epilogue.activation, affine(sum) + residual);
      };
      const Pack<float> residuals =
          epilogue.residual != nullptr ? load(epilogue.residual, slice) : Pack<float>{};
      store(y, slice, map(finish, load(y, slice), residuals));
    });
  }
}

}  // namespace hr::cuda
