// Layer and RMS normalization, with a team for each row.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/lines.cuh"
#include "kernels/normalization.hpp"

namespace hr::cuda {
namespace {

// The mean over the row of the pack term(slice, position).
template <class Term>
__device__ __forceinline__ float row_mean(const Line& row, Term term) {
  float total = 0;
  row.for_each_pack(0, row.extent, [&](Slice slice, int64_t position) {
    const Pack<float> terms = term(slice, position);
    for_each_lane(slice.size, [&](int lane) { total += terms.lanes[lane]; });
  });
  return row.team.sum(total) / static_cast<float>(row.extent);
}

// Takes a row's elements to mean 0 and variance 1. They are measured from the first, so that an
// offset much larger than their spread costs no precision.
struct Standardizer {
  float origin = 0;
  float mean = 0;
  float scale = 1;

  __device__ float operator()(float x) const { return (x - origin - mean) * scale; }
};

__device__ __forceinline__ Standardizer standardizer_of(const LayerNorm& norm, const Line& row) {
  Standardizer unit{row.exists ? norm.x[row.first] : 0};
  unit.mean = row_mean(row, [&](Slice slice, int64_t) { return map(unit, load(norm.x, slice)); });
  const auto square = [&](float x) { return unit(x) * unit(x); };
  const float variance =
      row_mean(row, [&](Slice slice, int64_t) { return map(square, load(norm.x, slice)); });
  unit.scale = 1 / sqrtf(variance + norm.eps);
  return unit;
}

// The part of a parameter that goes with a slice of a row.
__device__ __forceinline__ Pack<float> load_or(float absent, const float* parameter, Slice slice,
                                               int64_t position) {
  if (parameter == nullptr) return {{absent, absent, absent, absent}};
  return load(parameter, {position, 1, slice.size});
}

void layer_norm(const Gpu& gpu, const LayerNorm& norm, float* y) {
  if (norm.width == 0) return;
  for_each_line(gpu.queue, {norm.rows, norm.width, 1}, [=] __device__(const Line& row) {
    const Standardizer unit = standardizer_of(norm, row);
    const auto affine = [&](float x, float weight, float bias) { return unit(x) * weight + bias; };
    row.for_each_pack(0, row.extent, [&](Slice slice, int64_t position) {
      store(y, slice,
            map(affine, load(norm.x, slice), load_or(1, norm.weight, slice, position),
                load_or(0, norm.bias, slice, position)));
    });
  });
}

void layer_norm_gradient(const Gpu& gpu, const LayerNorm& norm, const float* dy, float* dx,
                         float* dweight_terms) {
  if (norm.width == 0) return;
  for_each_line(gpu.queue, {norm.rows, norm.width, 1}, [=] __device__(const Line& row) {
    const Standardizer unit = standardizer_of(norm, row);
    const auto times = [](float a, float b) { return a * b; };
    const auto times_unit = [&](float slope, float x) { return slope * unit(x); };
    const auto dunit = [&](Slice slice, int64_t position) {
      return map(times, load(dy, slice), load_or(1, norm.weight, slice, position));
    };
    const float shift = row_mean(row, dunit);
    const float stretch = row_mean(row, [&](Slice slice, int64_t position) {
      return map(times_unit, dunit(slice, position), load(norm.x, slice));
    });
    const auto gradient = [&](float slope, float x) {
      return (slope - shift - unit(x) * stretch) * unit.scale;
    };
    row.for_each_pack(0, row.extent, [&](Slice slice, int64_t position) {
      const Pack<float> x = load(norm.x, slice);
      store(dx, slice, map(gradient, dunit(slice, position), x));
      if (dweight_terms == nullptr) return;
      store(dweight_terms, slice, map(times_unit, load(dy, slice), x));
    });
  });
}

void rms_norm(const Gpu& gpu, const LayerNorm& norm, float* y) {
  if (norm.width == 0) return;
  for_each_line(gpu.queue, {norm.rows, norm.width, 1}, [=] __device__(const Line& row) {
    const float mean = row_mean(row, [&](Slice slice, int64_t) {
      return map([](float x) { return x * x; }, load(norm.x, slice));
    });
    const float scale = 1 / sqrtf(mean + norm.eps);
    row.for_each_pack(0, row.extent, [&](Slice slice, int64_t position) {
      store(y, slice,
            map([&](float x, float weight) { return x * scale * weight; }, load(norm.x, slice),
                load_or(1, norm.weight, slice, position)));
    });
  });
}

const auto kLayerNormKernels = Registrar(BackendKind::cuda)
                                   .add<layer_norm>(kernel::layer_norm)
                                   .add<layer_norm_gradient>(kernel::layer_norm_gradient)
                                   .add<rms_norm>(kernel::rms_norm);

}  // namespace
}  // namespace hr::cuda
