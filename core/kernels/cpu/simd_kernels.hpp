// The single-threaded routines that simd/ provides once for each instruction set. Threads,
// allocation and errors all stay on this side of the table.
#pragma once

#include <cstdint>

#include "kernels/optimizer_formulas.hpp"
#include "kernels/types.hpp"

namespace hr::cpu {

// The floats of scratch memory that a GEMM routine may use. They are aligned to a cache line.
inline constexpr int64_t kGemmScratch = int64_t{256} << 10;

// `width` neighbouring lines of `length` elements each, `stride` apart within a line.
struct Lines {
  int64_t length;
  int64_t stride;
  int64_t width;  // 1 if the stride is.
};

// Unless noted, each does what the Kernels method of its name does, on one range or one batch.
struct SimdKernels {
  const char* name;
  int64_t lanes;
  int64_t tile_rows;
  int64_t tile_columns;

  // Three ways to one product. `gemm` has vectors along the rows of c, and packs b.
  // `gemm_by_columns` has them along the columns, and packs a. `gemm_by_dots` has them along k and
  // packs nothing, but needs b transposed and a not.
  void (*gemm)(const Gemm& product, float* scratch);
  void (*gemm_by_columns)(const Gemm& product, float* scratch);
  void (*gemm_by_dots)(const Gemm& product, float* scratch);

  // to (columns, rows) = from (rows, columns).
  void (*transpose)(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                    int64_t rows, int64_t columns);

  void (*unary)(Activation function, const float* x, float* y, int64_t count);
  void (*unary_gradient)(Activation function, const float* saved, const float* dy, float* dx,
                         int64_t count);
  void (*binary)(Binary function, const float* a, int64_t a_stride, const float* b,
                 int64_t b_stride, float* out, int64_t count);
  void (*scale_bytes)(const uint8_t* x, float* y, int64_t count, float scale);
  void (*dropout)(const float* x, float* y, int64_t begin, int64_t end, float rate, uint64_t key);

  void (*reduce)(Reduction reduction, Lines lines, const float* x, float* y, float scale);
  void (*softmax)(bool logarithm, Lines lines, const float* x, float* y);
  void (*softmax_gradient)(bool logarithm, Lines lines, const float* y, const float* dy, float* dx);

  // One row's maximum and log(sum(exp(x - maximum))), and y = scale * softmax(x) from those.
  void (*normalizer)(const float* x, int64_t count, float* normalizer);
  void (*scaled_softmax)(const float* x, int64_t count, const float* normalizer, float scale,
                         float* y);

  double (*sum_of_squares)(const float* x, int64_t count);
  void (*update)(const UpdateRule& rule, const ParameterUpdate& update, int64_t begin, int64_t end);
};

}  // namespace hr::cpu
