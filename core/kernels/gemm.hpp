// Matrix products.
#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "kernels/functions.hpp"
#include "kernels/registry.hpp"

namespace hr {

// Row-major. If `transposed`, the memory holds the transpose of the matrix that the product uses.
struct MatrixOperand {
  Input data;
  int64_t row_stride = 0;  // Of the memory: at least the length of its rows.
  bool transposed = false;
  int64_t batch_stride = 0;  // 0 shares one matrix between all batches.

  float scale = 1;  // Of elements that are uint8, which only the CPU takes.
};

// c = activation(a b + bias + residual), plus the old c inside the activation if `accumulate`, for
// each batch. a is (m, k), b is (k, n), c is (m, n) and overlaps no operand. Any size may be zero.
// At the precision bfloat16, any of a, b, c and the residual may be stored as that.
struct Gemm {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  MatrixOperand a;
  MatrixOperand b;
  Output c;
  int64_t c_row_stride = 0;
  int64_t batches = 1;
  int64_t c_batch_stride = 0;
  bool accumulate = false;
  const float* bias = nullptr;  // (n), or null.
  Input residual;               // Laid out as c, or null.
  Activation activation;

  // Whether b is weights that later calls will multiply again, so that a packed form is worth
  // keeping.
  bool reuses_b = false;

  // Only for the CPU, and only with `accumulate`: factors on a b and on the old c.
  float product_scale = 1;
  float c_scale = 1;
};

// The matrix that starts `elements` further on in memory.
HR_PORTABLE MatrixOperand advanced(MatrixOperand matrix, int64_t elements) {
  matrix.data = matrix.data + elements;
  return matrix;
}

// The part of the product's operand from one row and column on.
HR_PORTABLE MatrixOperand from_element(const MatrixOperand& matrix, int64_t row, int64_t column) {
  return advanced(matrix, matrix.transposed ? column * matrix.row_stride + row
                                            : row * matrix.row_stride + column);
}

namespace kernel {

inline constinit Kernel<void(const Gemm& product)> gemm{"gemm"};

}  // namespace kernel

}  // namespace hr
