// The forward pass of direct convolution: a matrix product that reads each window where it lies.
#pragma once

#include "kernels/cpu/simd/finish.hpp"
#include "kernels/cpu/simd/microkernel.hpp"

namespace hr::cpu {
namespace {

// Narrow tiles are taller, to have enough sums. Each row takes an integer register.
template <int Vectors>
constexpr int kMostWindows = Vectors == kTileVectors ? kTileRows : 8;

// What a product fetches into L2 meanwhile: places `step` floats apart.
struct Fetching {
  const float* next;
  int64_t step;
};

// In each turn of the loop: enough for three strips to fetch a panel.
template <int Vectors>
constexpr int kFetchesPerTurn = (kUnroll * Vectors * kLanes / kLineFloats + 2) / 3;

template <int Rows, int Vectors>
HR_INLINE void add_windows(const WindowProduct& product, int64_t row, Fetching& fetching,
                           Vec (&sums)[Rows][Vectors]) {
  const float* corners[Rows];
  HR_UNROLL
  for (int i = 0; i < Rows; ++i) corners[i] = opaque(product.x + product.corners[row + i]);
  const float* filters = product.panel;
  const auto step = [&](int64_t offset) HR_INLINED {
    Vec weights[Vectors];
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v, filters += kLanes) weights[v] = load(filters);
    HR_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const Vec element = splat(corners[i][offset]);
      HR_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[i][v] = add_product(sums[i][v], element, weights[v]);
    }
  };
  const int64_t* offset = product.offsets;
  for (const int64_t* const end = offset + product.depth / kUnroll * kUnroll; offset != end;
       offset = opaque(offset + kUnroll), filters = opaque(filters)) {
    HR_UNROLL
    for (int fetch = 0; fetch < kFetchesPerTurn<Vectors>; ++fetch) {
      __builtin_prefetch(fetching.next, 0, 2);
      fetching.next = opaque(fetching.next + fetching.step);
    }
    HR_UNROLL
    for (int k = 0; k < kUnroll; ++k) step(offset[k]);
  }
#pragma GCC unroll 1
  for (const int64_t* const end = product.offsets + product.depth; offset != end; ++offset) {
    step(*offset);
  }
}

// The last vector of each row has `lanes`.
template <int Rows, int Vectors>
HR_INLINE void put_windows(const WindowProduct& product, const Finish& finish, int64_t row,
                           Vec (&sums)[Rows][Vectors], int64_t lanes) {
  const int64_t stride = product.y_stride;
  float* const y = product.y + row * stride;
  const auto read = [=](const float* from, int v) {
    return load(from, v + 1 < Vectors ? kLanes : lanes);
  };
  const auto add = [&](Vec& sum, const float* place, int v) { sum += read(place, v); };
  if (product.accumulate) for_each_place(sums, y, stride, add);
  if (const float* const scale = finish.scale) {
    for_each_sum(sums,
                 [&](Vec& sum, int, int v) { sum = unfused(sum * read(scale + v * kLanes, v)); });
  }
  if (const float* const bias = finish.bias) {
    for_each_sum(sums, [&](Vec& sum, int, int v) { add(sum, bias + v * kLanes, v); });
  }
  if (finish.residual != nullptr) for_each_place(sums, finish.residual + row * stride, stride, add);
  if (const Clamp clamp(finish.activation); clamp.applies) {
    for_each_sum(sums, [&](Vec& sum, int, int) { sum = clamp(sum); });
  }
  for_each_place(sums, y, stride, [&](Vec& sum, float* place, int v) {
    store(place, sum, v + 1 < Vectors ? kLanes : lanes);
  });
}

// The rows [row, end), in strips of `Rows`.
template <int Rows, int Vectors>
HR_STRIP_LOOP void multiply_window_strips(const WindowProduct& product, const Finish& finish,
                                          int64_t row, int64_t end, Fetching& shared) {
  Fetching fetching = shared;
  for (; row < end; row += Rows) {
    Vec sums[Rows][Vectors] = {};
    const auto prefetch = [](Vec&, const float* place, int v) {
      if (v * kLanes % kLineFloats == 0) __builtin_prefetch(place, 1);
    };
    const int64_t stride = product.y_stride;
    for_each_place(sums, product.y + row * stride, stride, prefetch);
    if (finish.residual != nullptr) {
      for_each_place(sums, finish.residual + row * stride, stride, prefetch);
    }
    add_windows(product, row, fetching, sums);
    if (product.columns == Vectors * kLanes) {
      put_windows(product, finish, row, sums, kLanes);
    } else {
      put_windows(product, finish, row, sums, product.columns % kLanes);
    }
  }
  shared = fetching;
}

void multiply_windows(const WindowProduct& product, const Finish& finish) {
  with_size<kTileVectors>((product.columns + kLanes - 1) / kLanes, [&]<int Vectors> {
    constexpr int kMost = kMostWindows<Vectors>;
    const int64_t strips = (product.rows + kMost - 1) / kMost;
    // A lone strip is bound by memory already, and has nothing to hide a fetch behind.
    const int64_t fetches = strips * (product.depth / kUnroll) * kFetchesPerTurn<Vectors>;
    const int64_t step = strips > 1 ? product.upcoming_floats / (fetches + 1) + 1 : 0;
    Fetching fetching{product.upcoming, smaller(step, kLineFloats)};
    // The strips differ in height by one at most, so that none is a sliver.
    const int64_t height = product.rows / strips;
    const int64_t cuts[] = {0, product.rows % strips * (height + 1), product.rows};
    for (int run = cuts[1] == 0 ? 1 : 0; run < 2; ++run) {
      with_size<kMost>(height + 1 - run, [&]<int Rows> {
        multiply_window_strips<Rows, Vectors>(product, finish, cuts[run], cuts[run + 1], fetching);
      });
    }
  });
}

}  // namespace
}  // namespace hr::cpu
