// Layer and RMS normalization, a row at a time. The row is in the first-level cache after one pass,
// so the gradient finds its moments again instead of keeping them.
#pragma once

#include "kernels/cpu/simd/lines.hpp"

namespace hr::cpu {
namespace {

template <class Term>
HR_INLINE Vec row_mean(const LayerNorm& norm, const Term& term) {
  return fold<Reduction::sum>(Along{norm.width}, term) / static_cast<float>(norm.width);
}

// A row with mean 0 and variance 1. It is measured from its first element, so that an offset much
// larger than its spread costs no precision.
struct Standardized {
  HR_INLINE Standardized(const LayerNorm& norm, int64_t first)
      : x(norm.x + first), origin(splat(*x)) {
    mean = row_mean(norm, [&](int64_t i, int64_t n) { return load(x + i, n) - origin; });
    const Vec variance =
        row_mean(norm, [&](int64_t i, int64_t n) { return centered(i, n) * centered(i, n); });
    scale = 1.0F / Math::sqrt(variance + norm.eps);
  }

  HR_INLINE Vec centered(int64_t i, int64_t n) const { return load(x + i, n) - origin - mean; }
  HR_INLINE Vec operator()(int64_t i, int64_t n) const { return centered(i, n) * scale; }

  const float* x;
  Vec origin;
  Vec mean{};
  Vec scale{};
};

HR_INLINE Vec load_or(float absent, const float* from, int64_t i, int64_t n) {
  return from != nullptr ? load(from + i, n) : splat(absent);
}

void layer_norm(const LayerNorm& norm, int64_t first, float* y) {
  const Standardized unit(norm, first);
  assign(Along{norm.width}, y + first,
         [=, weight = norm.weight, bias = norm.bias](int64_t i, int64_t n) {
           return unit(i, n) * load_or(1, weight, i, n) + load_or(0, bias, i, n);
         });
}

void rms_norm(const LayerNorm& norm, int64_t first, float* y) {
  const auto x = elements(norm.x + first);
  const float mean = row_mean(norm, [=](int64_t i, int64_t n) { return x(i, n) * x(i, n); })[0];
  float scale = 1 / __builtin_sqrtf(mean + norm.eps);
  const bool squares_fit_a_float = scale > 0 && scale < 1e15F;
  if (!squares_fit_a_float) {
    const double wide =
        sum_of_squares(norm.x + first, norm.width) / static_cast<double>(norm.width);
    scale = static_cast<float>(1 / __builtin_sqrt(wide + norm.eps));
  }
  assign(Along{norm.width}, y + first, [=, weight = norm.weight](int64_t i, int64_t n) {
    return x(i, n) * scale * load_or(1, weight, i, n);
  });
}

void layer_norm_gradient(const LayerNorm& norm, int64_t first, const float* dy_rows, float* dx,
                         float* dweight_terms) {
  const Standardized unit(norm, first);
  const auto dy = elements(dy_rows + first);
  const auto dunit = [=](int64_t i, int64_t n) { return dy(i, n) * load_or(1, norm.weight, i, n); };
  const Vec shift = row_mean(norm, dunit);
  const Vec stretch =
      row_mean(norm, [=](int64_t i, int64_t n) { return dunit(i, n) * unit(i, n); });
  assign(Along{norm.width}, dx + first, [=](int64_t i, int64_t n) {
    return (dunit(i, n) - shift - unit(i, n) * stretch) * unit.scale;
  });
  if (dweight_terms == nullptr) return;
  assign(Along{norm.width}, dweight_terms + first,
         [=](int64_t i, int64_t n) { return dy(i, n) * unit(i, n); });
}

}  // namespace
}  // namespace hr::cpu
