// Scaling and packing the operands of a paired product. kernels/cpu/paired.hpp gives the method.
#pragma once

#include "kernels/cpu/paired.hpp"
#include "kernels/cpu/simd/math.hpp"
#include "kernels/cpu/simd/transpose.hpp"

namespace hr::cpu {
namespace {

// A turn is a pair, a single term, a pair of the opposite sign, and a single term. With one sign,
// the pairs' own products would pile up where all elements are positive, and cost the sums their
// last digits. This is the sign of x[k] x[k + 1], for a vector that starts anywhere in a turn.
constexpr float kPairSigns[] = {1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0};

// Rounded down, but not to a subnormal. A NaN becomes an infinity.
HR_INLINE Vec power_of_two(Vec x) {
  return from_bits(bits_of(clamped(x, 0x1p-126F, INFINITY)) & 0x7F800000);
}

// Magnitudes are ordered as their bits are, and integers compare in fewer cycles.
HR_INLINE Vec larger(Vec a, Vec b) {
  return from_bits(bits_of(a) > bits_of(b) ? bits_of(a) : bits_of(b));
}

// Of the elements in each lane. The geometric mean of the largest and the mean is near the root of
// the mean square, and needs no squares, which vanishing gradients are too small for.
struct Magnitudes {
  HR_INLINE void add(Vec x) {
    sum += magnitude(x);
    largest = larger(largest, magnitude(x));
  }

  HR_INLINE Magnitudes of_all_lanes() const {
    return {splat(sum_of_lanes(sum)), across_lanes(largest, larger)};
  }

  Vec sum{};
  Vec largest{};
};

struct Scale {
  HR_INLINE Scale(const Magnitudes& of, int64_t count) {
    const Vec power =
        power_of_two(Math::sqrt(of.largest) * Math::sqrt(of.sum / static_cast<float>(count)));
    inverse = 1.0F / power;
    factor = of.sum == 0.0F ? Vec{} : power;
  }

  Vec inverse;
  Vec factor;  // Zero if all the elements are, so that their sums are exactly zero too.
};

void mean_magnitudes(const MatrixOperand& matrix, int64_t rows, int64_t columns,
                     const float* factors, float* means) {
  const Source<float> source{matrix.data, matrix.row_stride};
  for (int64_t row = 0; row < rows; ++row) means[row] = 0;
  if (matrix.transposed) {
    for (int64_t column = 0; column < columns; ++column) {
      const Vec factor = splat(factors[column]);
      for_each_vector(0, rows, [&](int64_t row, int64_t n) {
        // NOLINTNEXTLINE(readability-suspicious-call-argument): the memory holds the transpose.
        const Vec elements = magnitude(source.get(column, row, n));
        store(means + row, add_product(load(means + row, n), elements, factor), n);
      });
    }
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      Vec sum{};
      for_each_vector(0, columns, [&](int64_t column, int64_t n) {
        sum += magnitude(source.get(row, column, n)) * load(factors + column, n);
      });
      means[row] = sum_of_lanes(sum);
    }
  }
  for_each_vector(0, rows, [&](int64_t row, int64_t n) {
    store(means + row, power_of_two(load(means + row, n) / static_cast<float>(columns)), n);
  });
}

// Up to kLanes columns of b, as vectors that lie kPairedColumns apart.
HR_INLINE void pack_paired_vectors(const MatrixOperand& b, int64_t depth, int64_t column,
                                   int64_t lanes, const float* balance, float* to) {
  const Source<float> source{b.data, b.row_stride};
  Magnitudes magnitudes;
  for (int64_t first = 0; first < depth; first += kLanes) {
    const int64_t count = smaller(kLanes, depth - first);
    const Vec inverses = 1.0F / pad(load(balance + first, count), count, 1);
    const auto put_balanced = [&](int64_t k, Vec row) HR_INLINED {
      row *= inverses[k];
      magnitudes.add(row);
      store(to + (first + k) * kPairedColumns, row);
    };
    if (b.transposed) {
      // NOLINTNEXTLINE(readability-suspicious-call-argument): the memory holds the transpose.
      for_each_column(source.from(column, first), lanes, count, put_balanced);
    } else {
      for (int64_t k = 0; k < count; ++k) put_balanced(k, source.get(first + k, column, lanes));
    }
  }
  const Scale scale(magnitudes, depth);
  Vec own{};
  for (int64_t k = 0; k < depth; k += kPairedTurn) {
    Vec turn[kPairedTurn];
    HR_UNROLL
    for (int i = 0; i < kPairedTurn; ++i, to += kPairedColumns) {
      turn[i] = k + i < depth ? load(to) * scale.inverse : Vec{};
      store(to, turn[i]);
    }
    own += turn[0] * turn[1] - turn[3] * turn[4];
  }
  store(to, own);
  store(to + kPairedColumns, scale.factor);
}

void pack_paired_panels(const MatrixOperand& b, int64_t depth, int64_t columns,
                        const float* balance, float* panels) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    const int64_t within = column % kPairedColumns;
    pack_paired_vectors(b, depth, column, smaller(kLanes, columns - column), balance,
                        panels + (column - within) * paired_length(depth) + within);
  }
}

void prepare_paired_row(const float* row, int64_t depth, const float* balance, float* prepared) {
  const auto balanced = [&](int64_t k, int64_t n) {
    return load(row + k, n) * load(balance + k, n);
  };
  Magnitudes magnitudes;
  for_each_vector(0, depth, [&](int64_t k, int64_t n) { magnitudes.add(balanced(k, n)); });
  const Scale scale(magnitudes.of_all_lanes(), depth);
  for_each_vector(0, depth, [&](int64_t k, int64_t n) {
    store(prepared + k, balanced(k, n) * scale.inverse, n);
  });
  Vec own{};
  for_each_vector(0, depth - 1, [&](int64_t k, int64_t n) {
    own += load(prepared + k, n) * load(prepared + k + 1, n) * load(kPairSigns + k % kPairedTurn);
  });
  const int64_t padded = paired_length(depth) - 2;
  store(prepared + depth, Vec{}, padded - depth);
  prepared[padded] = sum_of_lanes(own);
  prepared[padded + 1] = scale.factor[0];
}

}  // namespace
}  // namespace hr::cpu
