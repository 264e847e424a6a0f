// The matrices of Winograd's minimal filtering, derived from their interpolation points.
//
// F(m, r) makes m outputs of a filter g with r taps from n = m + r - 1 inputs d, with only n
// multiplications:   y = At ((G g) * (Bt d)).   In 2D, each matrix is applied along both axes.
//
// It is the transpose of Toom and Cook's product of polynomials: G and A evaluate polynomials at
// n - 1 points and at infinity, and B interpolates. Read the other way, the same matrices give the
// filter's gradient:   dg = Gt ((A dy) * (Bt d)).
//
// Everything here runs in the compiler, so kernels of any instruction set, and CUDA's, can use it.
#pragma once

namespace hr::winograd {

template <int Rows, int Columns>
struct Matrix {
  double at[Rows][Columns] = {};
};

// Point 0 is zero, point n - 1 is infinity, and between them come pairs +p, -p. The rows of a pair
// differ only in the signs of their odd columns, which halves the work of a transform.
//
// An output's error is about the root of the sum, over the points, of the squared lengths of their
// rows in the three matrices multiplied. These are the sixteenths that come closest to its minimum
// and leave the matrices exact. With n = 6, the usual 1 and 2 give more than twice the error.
consteval double point(int n, int index) {
  constexpr double kPairs[4][4] = {{1}, {0.6875, 1.4375}, {1, 2, 0.5}, {0.8125, 1.25, 0.5, 2}};
  const double magnitude = index == 0 ? 0 : kPairs[n / 2 - 2][(index - 1) / 2];
  return index % 2 == 1 ? magnitude : -magnitude;
}

// Row i takes the coefficients of a polynomial to its value at point i. At infinity, that is the
// leading one.
template <int N, int Coefficients>
consteval Matrix<N, Coefficients> evaluation() {
  Matrix<N, Coefficients> matrix;
  for (int i = 0; i < N - 1; ++i) {
    double power = 1;
    for (int j = 0; j < Coefficients; ++j, power *= point(N, i)) matrix.at[i][j] = power;
  }
  matrix.at[N - 1][Coefficients - 1] = 1;
  return matrix;
}

// Bt. Row i has the coefficients of the product of (x - p) over all finite points p but the i-th.
template <int N>
consteval Matrix<N, N> input_matrix() {
  Matrix<N, N> matrix;
  for (int i = 0; i < N; ++i) {
    double* row = matrix.at[i];
    row[0] = 1;
    for (int other = 0; other < N - 1; ++other) {
      if (other == i) continue;
      for (int j = N - 1; j >= 0; --j) row[j] = (j > 0 ? row[j - 1] : 0) - row[j] * point(N, other);
    }
  }
  return matrix;
}

// G. It takes Lagrange's denominators, so that the other two matrices are exact in float32.
template <int N, int Taps>
consteval Matrix<N, Taps> filter_matrix() {
  Matrix<N, Taps> matrix = evaluation<N, Taps>();
  for (int i = 0; i < N - 1; ++i) {
    double denominator = 1;
    for (int other = 0; other < N - 1; ++other) {
      if (other != i) denominator *= point(N, i) - point(N, other);
    }
    for (double& entry : matrix.at[i]) entry /= denominator;
  }
  return matrix;
}

// A, which is At transposed.
template <int N, int Outputs>
consteval Matrix<N, Outputs> output_matrix() {
  return evaluation<N, Outputs>();
}

}  // namespace hr::winograd
