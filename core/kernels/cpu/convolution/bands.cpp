#include "kernels/cpu/convolution/bands.hpp"

#include "base/sizes.hpp"
#include "kernels/cpu/convolution/algorithms.hpp"

namespace hr::cpu {

Bands::Bands(const Convolution& conv, int64_t slices, int64_t channels)
    : batch_(conv.batch),
      by_rows_(conv.window.height.output > 1),
      cut_(by_rows_ ? conv.window.height : conv.window.width),
      other_(by_rows_ ? conv.window.width : conv.window.height),
      overlap_((cut_.kernel - 1) * cut_.dilation / cut_.stride) {
  constexpr int64_t kCachedFloats = 64 << 10;
  constexpr int64_t kLeastPixels = 192;  // They share one fetch of the filters.
  // The most bands with which 1 in `share` windows at most is computed twice.
  const auto most = [&](int64_t share) {
    return cut_.output / std::max(overlap_ * share, divide_up(kLeastPixels, other_.output));
  };
  const int64_t threads = threads_for(conv);
  const int64_t for_threads = threads > 1 ? divide_up(4 * threads, slices * batch_) : 1;
  const int64_t for_cache = divide_up(cut_.input * other_.input * channels, kCachedFloats);
  per_image_ =
      std::max({std::min(for_threads, most(8)), std::min(for_cache, most(16)), int64_t{1}});
}

Band Bands::operator[](int64_t index) const {
  const int64_t image = index / per_image_;
  const Range own = part_of(cut_.output, per_image_, index % per_image_);
  // A band begins where its first window does. The outer two also have what no window reaches.
  const auto edge = [&](int64_t window) {
    if (window == 0 || window == cut_.output) return window == 0 ? 0 : cut_.input;
    return std::clamp<int64_t>(window * cut_.stride - cut_.before, 0, cut_.input);
  };
  const Range inputs{edge(own.first), edge(own.end()) - edge(own.first)};
  const Range across{0, other_.input};
  const int64_t first = std::max<int64_t>(own.first - overlap_, 0);
  return {{image, by_rows_ ? inputs : across, by_rows_ ? across : inputs},
          {(image * cut_.output + first) * other_.output, (own.end() - first) * other_.output}};
}

}  // namespace hr::cpu
