#include "kernels/augmentation.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/divisor.cuh"
#include "kernels/cuda/simt/launch.cuh"
#include "tensor/element_cast.hpp"

namespace hr::cuda {
namespace {

void draw_boxes(const Gpu& gpu, const BoxDraw& draw, int64_t images, const uint64_t* key,
                uint64_t stream, BoxSide* rows, BoxSide* columns) {
  for_each(gpu.queue, images, [=] __device__(int64_t image) {
    const ImageBox box = draw_box(draw, image_random(*key, stream, image));
    rows[image] = box.rows;
    columns[image] = box.columns;
  });
}

void draw_shares(const Gpu& gpu, double alpha, int64_t images, const uint64_t* key, uint64_t stream,
                 float* shares) {
  for_each(gpu.queue, images, [=] __device__(int64_t image) {
    shares[image] = draw_symmetric_beta(alpha, image_random(*key, stream, image));
  });
}

// A thread makes one pixel of y in all its planes, so it finds that pixel's source only once.
struct CropPixels {
  struct Pixel {
    int image;
    int row;
    int column;
  };

  explicit CropPixels(const Cropping& crop)
      : rows(crop.rows.outputs),
        columns(crop.columns.outputs),
        x_plane(crop.rows.extent * crop.columns.extent),
        y_plane(crop.rows.outputs * crop.columns.outputs) {}

  __device__ Pixel locate(int64_t index) const {
    const Divisor::Result line = columns.divide(static_cast<int>(index));
    const Divisor::Result image = rows.divide(line.quotient);
    return {image.quotient, image.remainder, line.remainder};
  }

  Divisor rows;
  Divisor columns;
  int64_t x_plane;
  int64_t y_plane;
};

template <class Element>
void copy_typed_boxes(const Gpu& gpu, const Cropping& crop, const Element* x, Element* y) {
  const CropPixels pixels(crop);
  const auto fill = element_cast<Element>(crop.fill);
  for_each(gpu.queue, crop.images * pixels.y_plane, [=] __device__(int64_t index) {
    const CropPixels::Pixel pixel = pixels.locate(index);
    const int64_t row = copied_position(crop, crop.rows, pixel.image, pixel.row);
    const int64_t column = copied_position(crop, crop.columns, pixel.image, pixel.column);
    int64_t from = pixel.image * crop.planes * pixels.x_plane + row * crop.columns.extent + column;
    Element* const to = y + index + pixel.image * (crop.planes - 1) * pixels.y_plane;
    for (int64_t plane = 0; plane < crop.planes; ++plane, from += pixels.x_plane) {
      to[plane * pixels.y_plane] = row >= 0 && column >= 0 ? x[from] : fill;
    }
  });
}

void copy_boxes(const Gpu& gpu, const Cropping& crop, Input x, Output y) {
  visit_dtype(x.dtype, [&]<class Element>(Element) { copy_typed_boxes<Element>(gpu, crop, x, y); });
}

TapTable batch_taps(const Gpu& gpu, const Cropping& crop, const CropAxis& axis) {
  const TapTable table = allocate_taps(gpu.context, crop, axis);
  for_each(gpu.queue, crop.images * axis.outputs, [=] __device__(int64_t index) {
    find_taps(crop, axis, table, index / axis.outputs, index % axis.outputs);
  });
  return table;
}

void resample_boxes(const Gpu& gpu, const Cropping& crop, const float* x, float* y) {
  const CropPixels pixels(crop);
  const TapTable row_taps = batch_taps(gpu, crop, crop.rows);
  const TapTable column_taps = batch_taps(gpu, crop, crop.columns);
  for_each(gpu.queue, crop.images * pixels.y_plane, [=] __device__(int64_t index) {
    const CropPixels::Pixel pixel = pixels.locate(index);
    const TapTable down = taps_of(row_taps, crop.rows, pixel.image);
    const TapTable across = taps_of(column_taps, crop.columns, pixel.image);
    const TapRun rows = down.taps[pixel.row];
    const TapRun columns = across.taps[pixel.column];
    const float* const boxes = x + pixel.image * crop.planes * pixels.x_plane +
                               side_of(crop.rows, pixel.image).start * crop.columns.extent +
                               side_of(crop.columns, pixel.image).start;
    float* const to = y + index + pixel.image * (crop.planes - 1) * pixels.y_plane;
    for (int64_t plane = 0; plane < crop.planes; ++plane) {
      const float* const box = boxes + plane * pixels.x_plane;
      float sum = 0;
      for (int64_t column = columns.first; column < columns.end; ++column) {
        float blend = 0;
        for (int64_t row = rows.first; row < rows.end; ++row) {
          blend += box[row * crop.columns.extent + column] * tap_weight(down, pixel.row, row);
        }
        sum += blend * tap_weight(across, pixel.column, column);
      }
      to[plane * pixels.y_plane] = sum;
    }
  });
}

const auto kAugmentationKernels = Registrar(BackendKind::cuda)
                                      .add<draw_boxes>(kernel::draw_boxes)
                                      .add<draw_shares>(kernel::draw_shares)
                                      .add_for_all_dtypes<copy_boxes>(kernel::copy_boxes)
                                      .add<resample_boxes>(kernel::resample_boxes);

}  // namespace
}  // namespace hr::cuda
