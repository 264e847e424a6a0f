#include "kernels/augmentation.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/weighted_sum.hpp"
#include "tensor/element_cast.hpp"

namespace hr::cpu {
namespace {

void draw_boxes(const BoxDraw& draw, int64_t images, const uint64_t* key, uint64_t stream,
                BoxSide* rows, BoxSide* columns) {
  for (int64_t image = 0; image < images; ++image) {
    const ImageBox box = draw_box(draw, image_random(*key, stream, image));
    rows[image] = box.rows;
    columns[image] = box.columns;
  }
}

void draw_shares(double alpha, int64_t images, const uint64_t* key, uint64_t stream,
                 float* shares) {
  for (int64_t image = 0; image < images; ++image) {
    shares[image] = draw_symmetric_beta(alpha, image_random(*key, stream, image));
  }
}

// Where the elements of a row of one image's box come from.
class RowSources {
 public:
  void find(const Cropping& crop, int64_t image) {
    const CropAxis& axis = crop.columns;
    positions_.resize(axis.outputs);
    for (int64_t at = 0; at < axis.outputs; ++at) {
      positions_[at] = copied_position(crop, axis, image, at);
    }
    const BoxSide side = side_of(axis, image);
    const bool shifted = side.length == axis.outputs;
    first_ = shifted ? clamp_length(-side.start, axis.outputs) : 0;
    end_ = shifted ? clamp_length(axis.extent - side.start, axis.outputs) : 0;
  }

  template <class Element>
  void copy(const Element* from, Element fill, Element* to) const {
    const int64_t* const positions = positions_.data();
    const auto gather = [&](int64_t begin, int64_t end) {
      for (int64_t at = begin; at < end; ++at) {
        to[at] = positions[at] >= 0 ? from[positions[at]] : fill;
      }
    };
    gather(0, first_);
    if (first_ < end_) std::copy_n(from + positions[first_], end_ - first_, to + first_);
    gather(end_, std::ssize(positions_));
  }

 private:
  std::vector<int64_t> positions_;
  int64_t first_ = 0;  // The outputs [first_, end_) are one run of x.
  int64_t end_ = 0;
};

template <class Element>
void copy_typed_boxes(const Cropping& crop, const Element* x, Element* y) {
  const auto fill = element_cast<Element>(crop.fill);
  const CropAxis& rows = crop.rows;
  const CropAxis& columns = crop.columns;
  const auto copy_planes = [&](int64_t begin, int64_t end) {
    RowSources sources;
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t image = plane / crop.planes;
      if (plane == begin || plane % crop.planes == 0) sources.find(crop, image);
      for (int64_t row = 0; row < rows.outputs; ++row) {
        Element* const to = y + (plane * rows.outputs + row) * columns.outputs;
        if (const int64_t from = copied_position(crop, rows, image, row); from >= 0) {
          sources.copy(x + (plane * rows.extent + from) * columns.extent, fill, to);
        } else {
          std::fill_n(to, columns.outputs, fill);
        }
      }
    }
  };
  parallel_ranges(crop.images * crop.planes, grain_for(rows.outputs * columns.outputs),
                  copy_planes);
}

void copy_boxes(const Cropping& crop, Input x, Output y) {
  visit_dtype(x.dtype, [&]<class Element>(Element) { copy_typed_boxes<Element>(crop, x, y); });
}

TapTable batch_taps(KernelContext& context, const Cropping& crop, const CropAxis& axis) {
  const TapTable table = allocate_taps(context, crop, axis);
  parallel_tasks(crop.images, [&](int64_t image) {
    for (int64_t at = 0; at < axis.outputs; ++at) find_taps(crop, axis, table, image, at);
  });
  return table;
}

// Each row of y is a blend of the box's rows, which is then blended along itself.
void resample_boxes(KernelContext& context, const Cropping& crop, const float* x, float* y) {
  const CropAxis& rows = crop.rows;
  const CropAxis& columns = crop.columns;
  const TapTable row_taps = batch_taps(context, crop, rows);
  const TapTable column_taps = batch_taps(context, crop, columns);
  const auto resample_planes = [&](int64_t begin, int64_t end) {
    std::vector<float> line;
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t image = plane / crop.planes;
      const TapTable down = taps_of(row_taps, rows, image);
      const TapTable across = taps_of(column_taps, columns, image);
      const auto [left, width] = side_of(columns, image);
      const float* const box =
          x + (plane * rows.extent + side_of(rows, image).start) * columns.extent + left;
      for (int64_t row = 0; row < rows.outputs; ++row) {
        line.assign(width, 0);
        for (int64_t at = down.taps[row].first; at < down.taps[row].end; ++at) {
          add_weighted(box + at * columns.extent, tap_weight(down, row, at), line.data(), width);
        }
        float* const to = y + (plane * rows.outputs + row) * columns.outputs;
        for (int64_t column = 0; column < columns.outputs; ++column) {
          const TapRun run = across.taps[column];
          to[column] = std::inner_product(line.begin() + run.first, line.begin() + run.end,
                                          across.weights + column * across.width, 0.0F);
        }
      }
    }
  };
  parallel_ranges(crop.images * crop.planes, grain_for(rows.outputs * columns.outputs),
                  resample_planes);
}

const auto kAugmentationKernels = Registrar(BackendKind::cpu)
                                      .add<draw_boxes>(kernel::draw_boxes)
                                      .add<draw_shares>(kernel::draw_shares)
                                      .add_for_all_dtypes<copy_boxes>(kernel::copy_boxes)
                                      .add<resample_boxes>(kernel::resample_boxes);

}  // namespace
}  // namespace hr::cpu
