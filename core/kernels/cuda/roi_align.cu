// RoI align. In the gradient each pixel goes through the boxes in their order,
// so it needs no atomics.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/faults.cuh"
#include "kernels/cuda/simt/launch.cuh"
#include "kernels/cuda/simt/planes.cuh"
#include "kernels/roi_align.hpp"

namespace hr::cuda {
namespace {

TapTable bin_table(const Gpu& gpu, const RoiAlign& roi, RoiSide side) {
  const int64_t bins = roi.channels > 0 ? roi.count * side.bins : 0;
  const TapTable table{gpu.context.scratch<TapRun>(bins),
                       gpu.context.scratch(checked_multiply(bins, side.pixels)), side.pixels};
  for_each(gpu.queue, bins, [=] __device__(int64_t bin) { find_bin_taps(roi, side, table, bin); });
  return table;
}

void roi_align(const Gpu& gpu, const RoiAlign& roi, const float* x, float* y, FaultSink sink) {
  for_each(gpu.queue, roi.count, [=] __device__(int64_t box) {
    const auto is_bad = [&](int64_t other) { return !has_image(roi, other); };
    if (is_bad(box)) report(sink, box, is_bad, roi.images[box], roi.batch - 1);
  });
  const TapTable rows = bin_table(gpu, roi, roi.height);
  const TapTable columns = bin_table(gpu, roi, roi.width);
  const int64_t bins = roi.height.bins * roi.width.bins;
  const Planes of_x(gpu.layout(), roi.channels, roi.height.pixels * roi.width.pixels);
  const Planes of_y(gpu.layout(), roi.channels, bins);
  for_each(gpu.queue, roi.count * roi.channels * bins, [=] __device__(int64_t at) {
    const auto [box, channel, bin] = of_y.locate(at);
    const int64_t bin_row = box * roi.height.bins + bin / roi.width.bins;
    const int64_t bin_column = box * roi.width.bins + bin % roi.width.bins;
    float sum = 0;
    if (has_image(roi, box)) {
      const TapRun down = rows.taps[bin_row];
      const TapRun across = columns.taps[bin_column];
      for (int64_t row = down.first; row < down.end; ++row) {
        const float row_weight = tap_weight(rows, bin_row, row);
        const float* line = x + of_x.offset(roi.images[box], channel, row * roi.width.pixels);
        for (int64_t column = across.first; row_weight != 0 && column < across.end; ++column) {
          const float weight = row_weight * tap_weight(columns, bin_column, column);
          if (weight != 0) sum += line[column * of_x.pixel_stride] * weight;
        }
      }
    }
    y[at] = sum;
  });
}

void roi_align_gradient(const Gpu& gpu, const RoiAlign& roi, const float* dy, float* dx) {
  const TapTable rows = bin_table(gpu, roi, roi.height);
  const TapTable columns = bin_table(gpu, roi, roi.width);
  const int64_t pixels = roi.height.pixels * roi.width.pixels;
  const Planes of_x(gpu.layout(), roi.channels, pixels);
  const Planes of_y(gpu.layout(), roi.channels, roi.height.bins * roi.width.bins);
  for_each(gpu.queue, roi.batch * roi.channels * pixels, [=] __device__(int64_t at) {
    const auto [image, channel, pixel] = of_x.locate(at);
    const int64_t row = pixel / roi.width.pixels;
    const int64_t column = pixel % roi.width.pixels;
    float sum = 0;
    for (int64_t box = 0; box < roi.count; ++box) {
      if (roi.images[box] != image) continue;
      for (int64_t down = 0; down < roi.height.bins; ++down) {
        const float* line = dy + of_y.offset(box, channel, down * roi.width.bins);
        const float row_weight = tap_weight(rows, box * roi.height.bins + down, row);
        for (int64_t across = 0; row_weight != 0 && across < roi.width.bins; ++across) {
          const float weight =
              row_weight * tap_weight(columns, box * roi.width.bins + across, column);
          if (weight != 0) sum += line[across * of_y.pixel_stride] * weight;
        }
      }
    }
    dx[at] = sum;
  });
}

const auto kRoiAlignKernels = Registrar(BackendKind::cuda)
                                  .add<roi_align>(kernel::roi_align)
                                  .add<roi_align_gradient>(kernel::roi_align_gradient);

}  // namespace
}  // namespace hr::cuda
