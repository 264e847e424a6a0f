#include <algorithm>

#include "kernels/cpu/bundles.hpp"

namespace hr::cpu {
namespace {

// Calls body(bundle, lines, elements) to fill the valid part of each bundle of `result`, and zeroes
// the rest. A bundle has one length, so with a mask it is of one outer index.
template <class Body>
void for_each_masked(const Softmax& softmax, float* result, Body body) {
  const auto fill = [&](const Bundle& bundle) {
    Lines valid = bundle.lines;
    valid.length = softmax_length(softmax, bundle.outer);
    bundle.write(result, [&](float* elements) {
      body(bundle, valid, elements);
      for (int64_t position = valid.length; position < bundle.lines.length; ++position) {
        std::fill_n(elements + position * valid.stride, valid.width, 0.0F);
      }
    });
  };
  if (softmax.lengths != nullptr) return for_each_outer_bundle(softmax.axis, fill);
  for_each_bundle(softmax.axis, fill);
}

void reduce(Reduction reduction, Axis axis, const float* x, float* y, float scale) {
  for_each_bundle(axis, [&](const Bundle& bundle) {
    Bundle::Tile tile;
    simd().reduce(reduction, bundle.lines, bundle.read(x, tile), y + bundle.index, scale);
  });
}

void argmax(Axis axis, const float* x, int64_t* y) {
  for_each_outer_bundle(axis, [&](const Bundle& bundle) {
    for (int64_t line = 0; line < bundle.lines.width; ++line) {
      y[bundle.index + line] =
          position_of_largest(x + bundle.offset + line, axis.extent, axis.inner);
    }
  });
}

void softmax(const Softmax& softmax, const float* x, float* y) {
  for_each_masked(softmax, y, [&](const Bundle& bundle, Lines lines, float* elements) {
    Bundle::Tile tile;
    simd().softmax(softmax.logarithm, lines, bundle.read(x, tile), elements);
  });
}

void softmax_gradient(const Softmax& softmax, const float* y, const float* dy, float* dx) {
  for_each_masked(softmax, dx, [&](const Bundle& bundle, Lines lines, float* elements) {
    Bundle::Tile y_tile;
    Bundle::Tile dy_tile;
    simd().softmax_gradient(softmax.logarithm, lines, bundle.read(y, y_tile),
                            bundle.read(dy, dy_tile), elements);
  });
}

const auto kReductionKernels = Registrar(BackendKind::cpu)
                                   .add<reduce>(kernel::reduce)
                                   .add<argmax>(kernel::argmax)
                                   .add<softmax>(kernel::softmax)
                                   .add<softmax_gradient>(kernel::softmax_gradient);

}  // namespace

int64_t position_of_largest(const float* x, int64_t count, int64_t stride) {
  int64_t best = 0;
  for (int64_t position = 1; position < count; ++position) {
    if (beats(x[position * stride], x[best * stride])) best = position;
  }
  return best;
}

}  // namespace hr::cpu
