#include <algorithm>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"

namespace hr::cpu {
namespace {

// Some neighbouring lines of one outer index.
struct Bundle {
  Lines lines;
  int64_t outer;
  int64_t offset;  // Of the first line's first element.
  int64_t index;   // Of the first line among all.
};

// Threads share out whole vectors of lines. The compiler may round a partial vector differently, so
// which lines fall into one must follow from the shape alone.
template <class Body>
void for_each_bundle(Axis axis, Body body) {
  const int64_t lanes = simd().lanes;
  const int64_t vectors = divide_up(axis.inner, lanes);  // For each outer index.
  const int64_t grain = grain_for(axis.extent * std::min(axis.inner, lanes));
  parallel_ranges(axis.outer * vectors, grain, [&](int64_t first, int64_t end) {
    int64_t outer = first / vectors;
    for (int64_t skipped = first % vectors; first < end;
         first += vectors - skipped, skipped = 0, ++outer) {
      const int64_t inner = skipped * lanes;
      const Lines lines{axis.extent, axis.inner,
                        std::min(axis.inner - inner, (end - first) * lanes)};
      body(Bundle{lines, outer, outer * axis.extent * axis.inner + inner,
                  outer * axis.inner + inner});
    }
  });
}

// Calls body(lines, offset) on the valid part of each bundle, and zeroes the rest of `result`.
template <class Body>
void for_each_masked(const Softmax& softmax, float* result, Body body) {
  for_each_bundle(softmax.axis, [&](const Bundle& bundle) {
    Lines valid = bundle.lines;
    valid.length = softmax_length(softmax, bundle.outer);
    body(valid, bundle.offset);
    for (int64_t position = valid.length; position < bundle.lines.length; ++position) {
      std::fill_n(result + bundle.offset + position * valid.stride, valid.width, 0.0F);
    }
  });
}

void reduce(Reduction reduction, Axis axis, const float* x, float* y, float scale) {
  for_each_bundle(axis, [&](const Bundle& bundle) {
    simd().reduce(reduction, bundle.lines, x + bundle.offset, y + bundle.index, scale);
  });
}

void argmax(Axis axis, const float* x, int64_t* y) {
  for_each_bundle(axis, [&](const Bundle& bundle) {
    for (int64_t line = 0; line < bundle.lines.width; ++line) {
      y[bundle.index + line] =
          position_of_largest(x + bundle.offset + line, axis.extent, axis.inner);
    }
  });
}

void softmax(const Softmax& softmax, const float* x, float* y) {
  for_each_masked(softmax, y, [&](Lines lines, int64_t offset) {
    simd().softmax(softmax.logarithm, lines, x + offset, y + offset);
  });
}

void softmax_gradient(const Softmax& softmax, const float* y, const float* dy, float* dx) {
  for_each_masked(softmax, dx, [&](Lines lines, int64_t offset) {
    simd().softmax_gradient(softmax.logarithm, lines, y + offset, dy + offset, dx + offset);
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
