// What augmentation draws for each image: a box, or mixup's share. The distributions are
// torchvision's. They are computed in float64 and then rounded to whole pixels or to float32, so
// the last bit of a back end's `exp` or `log` does not show.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/random.hpp"
#include "kernels/cropping.hpp"

namespace hr {

// The random numbers of one image.
struct ImageRandom {
  uint64_t key;
  uint64_t drawn = 0;
};

HR_PORTABLE ImageRandom image_random(uint64_t key, uint64_t stream, int64_t image) {
  return {derive_key(derive_key(key, stream), static_cast<uint64_t>(image))};
}

// Above 0 and below 1.
HR_PORTABLE double draw_unit(ImageRandom& random) {
  return (static_cast<double>(random_bits(random.key, random.drawn++) >> 12) + 0.5) * 0x1p-52;
}

HR_PORTABLE double draw_between(ImageRandom& random, double least, double most) {
  return least + (most - least) * draw_unit(random);
}

// `length` positions, anywhere within `room`.
HR_PORTABLE BoxSide draw_side(ImageRandom& random, BoxSide room, int64_t length) {
  const auto places = static_cast<uint64_t>(room.length - length + 1);
  return {room.start + static_cast<int64_t>(random_bits(random.key, random.drawn++) % places),
          length};
}

struct ImageBox {
  BoxSide rows;
  BoxSide columns;
};

// How boxes are drawn. Each kind reads the fields that its op has as attributes.
struct BoxDraw {
  enum class Kind : uint8_t { crop, resized_crop, flip, erasing };
  Kind kind = Kind::crop;
  ImageBox room{};  // The image, with a crop's padding.
  int64_t height = 0;
  int64_t width = 0;
  double p = 1;
  double min_scale = 0;
  double max_scale = 0;
  double min_ratio = 0;
  double max_ratio = 0;
};

// Tries ten areas and aspect ratios, and gives the first box that fits, or else `fallback`.
HR_PORTABLE ImageBox draw_scaled_box(const BoxDraw& draw, ImageRandom& random, ImageBox fallback) {
  const auto rows = static_cast<double>(draw.room.rows.length);
  const auto columns = static_cast<double>(draw.room.columns.length);
  const bool erases = draw.kind == BoxDraw::Kind::erasing;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = rows * columns * draw_between(random, draw.min_scale, draw.max_scale);
    const double ratio = ::exp(draw_between(random, ::log(draw.min_ratio), ::log(draw.max_ratio)));
    // torchvision's ratio is the height over the width for erasing, and the inverse for a crop.
    const double height = ::rint(::sqrt(erases ? area * ratio : area / ratio));
    const double width = ::rint(::sqrt(erases ? area / ratio : area * ratio));
    const bool fits = erases ? height < rows && width < columns
                             : height > 0 && height <= rows && width > 0 && width <= columns;
    if (!fits) continue;
    const BoxSide down = draw_side(random, draw.room.rows, static_cast<int64_t>(height));
    return {down, draw_side(random, draw.room.columns, static_cast<int64_t>(width))};
  }
  return fallback;
}

// The largest box in the middle of the image whose aspect ratio is allowed.
HR_PORTABLE ImageBox central_box(const BoxDraw& draw) {
  const auto centred = [](int64_t extent, double most) {
    const double rounded = ::fmin(::fmax(::rint(most), 1.0), static_cast<double>(extent));
    const auto length = static_cast<int64_t>(rounded);
    return BoxSide{(extent - length) / 2, length};
  };
  const int64_t rows = draw.room.rows.length;
  const int64_t columns = draw.room.columns.length;
  return {centred(rows, static_cast<double>(columns) / draw.min_ratio),
          centred(columns, static_cast<double>(rows) * draw.max_ratio)};
}

HR_PORTABLE ImageBox draw_box(const BoxDraw& draw, ImageRandom random) {
  ImageBox box = draw.room;
  switch (draw.kind) {
    case BoxDraw::Kind::crop:
      box.rows = draw_side(random, box.rows, draw.height);
      box.columns = draw_side(random, box.columns, draw.width);
      return box;
    case BoxDraw::Kind::flip:  // The op uses one of the two sides.
      if (draw_unit(random) < draw.p) box.rows.length *= -1;
      if (draw_unit(random) < draw.p) box.columns.length *= -1;
      return box;
    case BoxDraw::Kind::resized_crop: return draw_scaled_box(draw, random, central_box(draw));
    case BoxDraw::Kind::erasing: break;
  }
  return draw_unit(random) < draw.p ? draw_scaled_box(draw, random, {}) : ImageBox{};
}

// From Beta(alpha, alpha), by rejection from a logistic distribution of its logit (Cheng, 1978). At
// least half of the attempts succeed, whatever alpha is.
HR_PORTABLE float draw_symmetric_beta(double alpha, ImageRandom random) {
  const double spread = alpha <= 1 ? 1 / alpha : 1 / ::sqrt(alpha);
  double logit = 0;
  for (int attempt = 0; attempt < 64; ++attempt) {
    const double u = draw_unit(random);
    logit = spread * ::log(u / (1 - u));
    const double half = ::fabs(logit) / 2;
    const double log_cosh = half + ::log1p(::expm1(-2 * half) / 2);
    if (-2 * alpha * log_cosh >= ::log(4 * u * (1 - u) * draw_unit(random))) break;
  }
  return static_cast<float>(1 / (1 + ::exp(-logit)));
}

namespace kernel {

// Each result has an entry for each of the images. `key` lies on the device.
inline constinit Kernel<void(const BoxDraw& draw, int64_t images, const uint64_t* key,
                             uint64_t stream, BoxSide* rows, BoxSide* columns)>
    draw_boxes{"draw_boxes"};
inline constinit Kernel<void(double alpha, int64_t images, const uint64_t* key, uint64_t stream,
                             Output shares)>
    draw_shares{"draw_shares"};

}  // namespace kernel

}  // namespace hr
