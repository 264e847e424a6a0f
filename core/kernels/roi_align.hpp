// RoI align. A bin is the mean of a grid of bilinear samples, so its weights are the products of
// one run of taps over the rows and one over the columns.
#pragma once

#include "kernels/resampling.hpp"

namespace hr {

// Of a bin along one side. It bounds the time that a huge box takes.
inline constexpr int64_t kMostRoiSamples = 4096;

struct RoiSide {
  int64_t pixels = 0;  // Not 0.
  int64_t bins = 0;
  int64_t corner = 0;  // Which of a box's numbers is its start on this side. Its end is 2 later.
};

// x is (batch, channels, height, width) and y (boxes, channels, bins, bins), in the back end's
// layout.
struct RoiAlign {
  int64_t batch = 0;
  int64_t channels = 0;
  int64_t count = 0;  // Of the boxes.
  RoiSide height;
  RoiSide width;
  int64_t samples = 0;  // Along each side of a bin. With 0, one for each pixel that it spans.
  float scale = 1;
  bool aligned = false;
  const float* boxes = nullptr;     // (count, 4)
  const int64_t* images = nullptr;  // (count). One outside the batch is a fault, and gives zeros.
};

HR_PORTABLE bool has_image(const RoiAlign& roi, int64_t box) {
  return roi.images[box] >= 0 && roi.images[box] < roi.batch;
}

// Fills in row `index` of a table of (boxes * bins) rows, each as wide as the side. A sample that
// is more than a pixel outside the image counts as 0.
HR_PORTABLE void find_bin_taps(const RoiAlign& roi, RoiSide side, const TapTable& table,
                               int64_t index) {
  const float* const box = roi.boxes + index / side.bins * 4 + side.corner;
  const double start = double{box[0]} * roi.scale - (roi.aligned ? 0.5 : 0);
  const float span = box[2] * roi.scale - box[0] * roi.scale;
  const float size = (roi.aligned || !(span < 1) ? span : 1) / static_cast<float>(side.bins);
  const auto spanned =
      static_cast<int64_t>(::fmin(::fmax(::ceil(double{size}), 0.0), 1.0 * kMostRoiSamples));
  const int64_t samples = roi.samples > 0 ? roi.samples : spanned;
  const double share = 1 / ::fmax(static_cast<double>(samples), 1.0);
  const int64_t last = side.pixels - 1;

  float* const weights = table.weights + index * table.width;
  TapRun run{0, 0};
  const auto add = [&](int64_t pixel, double weight) {
    if (run.first == run.end) run = {pixel, pixel};
    while (run.end <= pixel) weights[run.end++ - run.first] = 0;
    weights[pixel - run.first] += static_cast<float>(weight * share);
  };
  for (int64_t step = 0; step < samples; ++step) {
    const int64_t sample = size < 0 ? samples - 1 - step : step;  // So that the places rise.
    const double within = (static_cast<double>(sample) + 0.5) * share;
    const double place = start + (static_cast<double>(index % side.bins) + within) * size;
    const bool counts = place >= -1 && place <= static_cast<double>(side.pixels);
    if (!counts) continue;
    const int64_t pixel = clamp_length(round_down(place), last);
    const double past = pixel < last && place > 0 ? place - static_cast<double>(pixel) : 0;
    add(pixel, 1 - past);
    if (past > 0) add(pixel + 1, past);
  }
  table.taps[index] = run;
}

namespace kernel {

inline constinit Kernel<void(const RoiAlign& roi, Input x, Output y, FaultSink sink)> roi_align{
    "roi_align"};
inline constinit Kernel<void(const RoiAlign& roi, Input dy, Output dx)> roi_align_gradient{
    "roi_align_gradient"};

}  // namespace kernel

}  // namespace hr
