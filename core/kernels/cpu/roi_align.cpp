// RoI align with channels last, so that each tap adds one pixel's run of channels to another's.
#include "kernels/roi_align.hpp"

#include <algorithm>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/weighted_sum.hpp"

namespace hr::cpu {
namespace {

class RoiBins {
 public:
  RoiBins(KernelContext& context, const RoiAlign& roi)
      : roi_(roi), rows_(table_of(context, roi.height)), columns_(table_of(context, roi.width)) {}

  int64_t count() const { return roi_.count * roi_.height.bins * roi_.width.bins; }

  // Calls body(offset of a pixel in x, its weight).
  template <class Body>
  void for_each_tap(int64_t bin, Body body) const {
    const int64_t bin_row = bin / roi_.width.bins;
    const int64_t box = bin_row / roi_.height.bins;
    const int64_t bin_column = box * roi_.width.bins + bin % roi_.width.bins;
    if (!has_image(roi_, box)) return;
    const TapRun columns = columns_.taps[bin_column];
    for (int64_t row = rows_.taps[bin_row].first; row < rows_.taps[bin_row].end; ++row) {
      const float row_weight = tap_weight(rows_, bin_row, row);
      const int64_t first = (roi_.images[box] * roi_.height.pixels + row) * roi_.width.pixels;
      for (int64_t column = columns.first; row_weight != 0 && column < columns.end; ++column) {
        const float weight = row_weight * tap_weight(columns_, bin_column, column);
        if (weight != 0) body((first + column) * roi_.channels, weight);
      }
    }
  }

 private:
  TapTable table_of(KernelContext& context, RoiSide side) const {
    const int64_t bins = roi_.count * side.bins;
    const TapTable table{context.scratch<TapRun>(bins),
                         context.scratch(checked_multiply(bins, side.pixels)), side.pixels};
    for (int64_t bin = 0; bin < bins; ++bin) find_bin_taps(roi_, side, table, bin);
    return table;
  }

  const RoiAlign& roi_;
  TapTable rows_;
  TapTable columns_;
};

void roi_align(KernelContext& context, const RoiAlign& roi, const float* x, float* y,
               FaultSink sink) {
  for (int64_t box = 0; box < roi.count; ++box) {
    if (!has_image(roi, box)) report(sink, roi.images[box], roi.batch - 1);
  }
  if (roi.channels == 0) return;
  const RoiBins bins(context, roi);
  parallel_ranges(bins.count(), grain_for(8 * roi.channels), [&](int64_t begin, int64_t end) {
    for (int64_t bin = begin; bin < end; ++bin) {
      float* const sums = y + bin * roi.channels;
      std::fill_n(sums, roi.channels, 0);
      bins.for_each_tap(bin, [&](int64_t pixel, float weight) {
        add_weighted(x + pixel, weight, sums, roi.channels);
      });
    }
  });
}

// Boxes overlap, so each thread takes some channels of all of them.
void roi_align_gradient(KernelContext& context, const RoiAlign& roi, const float* dy, float* dx) {
  std::fill_n(dx, roi.batch * roi.height.pixels * roi.width.pixels * roi.channels, 0);
  if (roi.channels == 0) return;
  const RoiBins bins(context, roi);
  const int64_t lines = divide_up(roi.channels, kLineFloats);
  parallel_ranges(lines, grain_for(bins.count() * kLineFloats), [&](int64_t begin, int64_t end) {
    const int64_t first = begin * kLineFloats;
    const int64_t count = std::min(end * kLineFloats, roi.channels) - first;
    for (int64_t bin = 0; bin < bins.count(); ++bin) {
      bins.for_each_tap(bin, [&](int64_t pixel, float weight) {
        add_weighted(dy + bin * roi.channels + first, weight, dx + pixel + first, count);
      });
    }
  });
}

const auto kRoiAlignKernels = Registrar(BackendKind::cpu)
                                  .add<roi_align>(kernel::roi_align)
                                  .add<roi_align_gradient>(kernel::roi_align_gradient);

}  // namespace
}  // namespace hr::cpu
