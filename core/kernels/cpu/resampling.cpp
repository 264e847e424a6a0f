// Resizing along one axis.
#include "kernels/resampling.hpp"

#include <algorithm>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/weighted_sum.hpp"

namespace hr::cpu {
namespace {

constexpr int64_t kTapCost = 32;  // Of finding one, in elements of a cheap loop.

TapTable tap_table(KernelContext& context, const Resampling& r) {
  const int64_t width = most_taps(r);
  const TapTable table{context.scratch<TapRun>(r.outputs),
                       context.scratch(checked_multiply(r.outputs, width)), width};
  parallel_ranges(r.outputs, grain_for(kTapCost * width), [&](int64_t begin, int64_t end) {
    for (int64_t output = begin; output < end; ++output) find_taps(r, table, output);
  });
  return table;
}

// to (inner) = the sum of weight(row) times each of the `rows` of `from`.
template <class Weight>
void blend_rows(const float* from, TapRun rows, Weight weight, int64_t inner, float* to) {
  constexpr int kQuads = 4;
  constexpr int64_t kBlock = int64_t{4} * kQuads;
  int64_t at = 0;
  for (; at + kBlock <= inner; at += kBlock) {
    FourFloats sums[kQuads] = {};
    for (int64_t row = rows.first; row < rows.end; ++row) {
      const auto* quads = reinterpret_cast<const FourFloats*>(from + row * inner + at);
      const float factor = weight(row);
#pragma GCC unroll 4
      for (int quad = 0; quad < kQuads; ++quad) sums[quad] += quads[quad] * factor;
    }
#pragma GCC unroll 4
    for (int quad = 0; quad < kQuads; ++quad)
      reinterpret_cast<FourFloats*>(to + at)[quad] = sums[quad];
  }
  for (; at < inner; ++at) {
    float sum = 0;
    for (int64_t row = rows.first; row < rows.end; ++row)
      sum += from[row * inner + at] * weight(row);
    to[at] = sum;
  }
}

// Calls body(outer, position, offset) for each row of `inner` elements of a tensor.
template <class Body>
void for_each_position(Axis axis, int64_t taps, Body body) {
  const int64_t grain = grain_for(axis.inner * taps);
  parallel_ranges(axis.outer * axis.extent, grain, [&](int64_t begin, int64_t end) {
    int64_t outer = begin / axis.extent;
    int64_t position = begin % axis.extent;
    for (int64_t row = begin; row < end; ++row) {
      body(outer, position, row * axis.inner);
      if (++position < axis.extent) continue;
      position = 0;
      ++outer;
    }
  });
}

void resample(KernelContext& context, const Resampling& r, const float* x, float* y) {
  const TapTable table = tap_table(context, r);
  const Axis axis = r.axis;
  const Axis result{axis.outer, r.outputs, axis.inner};
  const float fill = r.fill;
  // The last axis has a loop of its own, which has nothing to spare for each element.
  if (axis.inner == 1) {
    return for_each_position(result, table.width, [=](int64_t outer, int64_t output, int64_t at) {
      const TapRun taps = table.taps[output];
      const float* from = x + outer * axis.extent + taps.first;
      const float* weights = table.weights + output * table.width;
      float sum = taps.end > taps.first ? from[0] * weights[0] : fill;
      for (int64_t tap = 1; tap < taps.end - taps.first; ++tap) sum += from[tap] * weights[tap];
      y[at] = sum;
    });
  }
  for_each_position(result, table.width, [=](int64_t outer, int64_t output, int64_t at) {
    const TapRun taps = table.taps[output];
    const float* line = x + outer * axis.extent * axis.inner;
    const float* weights = table.weights + output * table.width;
    if (taps.end == taps.first) {
      std::fill_n(y + at, axis.inner, fill);
    } else if (taps.end == taps.first + 1) {
      std::copy_n(line + taps.first * axis.inner, axis.inner, y + at);
    } else {
      const auto weight = [=](int64_t input) { return weights[input - taps.first]; };
      blend_rows(line, taps, weight, axis.inner, y + at);
    }
  });
}

void resample_gradient(KernelContext& context, const Resampling& r, const float* dy, float* dx) {
  const TapTable table = tap_table(context, r);
  const Axis axis = r.axis;
  auto* const readers = context.scratch<TapRun>(axis.extent);
  parallel_ranges(axis.extent, grain_for(kTapCost), [&](int64_t begin, int64_t end) {
    for (int64_t input = begin; input < end; ++input) {
      readers[input] = readers_of(table.taps, r.outputs, input);
    }
  });
  const int64_t usual_readers = divide_up(r.outputs * table.width, axis.extent);
  for_each_position(axis, usual_readers, [&](int64_t outer, int64_t input, int64_t at) {
    const auto weight = [=](int64_t output) { return tap_weight(table, output, input); };
    blend_rows(dy + outer * r.outputs * axis.inner, readers[input], weight, axis.inner, dx + at);
  });
}

const auto kResamplingKernels = Registrar(BackendKind::cpu)
                                    .add<resample>(kernel::resample)
                                    .add<resample_gradient>(kernel::resample_gradient);

}  // namespace
}  // namespace hr::cpu
