// Routines that work along an axis. Each is written once, for two ways of laying vectors over it.
#pragma once

#include "kernels/cpu/simd/math.hpp"
#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {
namespace {

// One contiguous line, with the vectors along it.
struct Along {
  static constexpr int64_t kPerVector = kLanes;
  static constexpr int64_t width = 1;
  int64_t length;

  template <class Body>
  HR_INLINE void each(int64_t begin, int64_t end, Body body) const {
    for_each_vector(begin, end, body);
  }
};

// Up to kLanes neighbouring lines, one in each lane.
struct Across {
  static constexpr int64_t kPerVector = 1;
  int64_t length;
  int64_t stride;
  int64_t width;

  template <class Body>
  HR_INLINE void each(int64_t begin, int64_t end, Body body) const {
    for (int64_t position = begin; position < end; ++position) body(position * stride, width);
  }
};

// Calls body(line, offset, index) until all of `lines` is covered.
template <class Body>
HR_INLINE void for_each_line(Lines lines, Body body) {
  if (lines.stride == 1) {
    for (int64_t row = 0; row < lines.width; ++row)
      body(Along{lines.length}, row * lines.length, row);
    return;
  }
  for (int64_t first = 0; first < lines.width; first += kLanes) {
    body(Across{lines.length, lines.stride, smaller(kLanes, lines.width - first)}, first, first);
  }
}

constexpr int kFoldTotals = 4;
constexpr int64_t kFoldRun = 32;  // The most terms that one total takes in a row.

// Along a line, each of a few totals takes every so many vectors, so that none waits for its own
// last step.
template <Reduction Kind, class Line, class Term>
HR_INLINE Vec fold_run(const Line& line, int64_t begin, int64_t end, const Term& term) {
  constexpr int64_t kStep = Line::kPerVector;
  Vec total = splat(reduction_start(Kind));
  if (kStep > 1 && end - begin >= kFoldTotals * kStep) {
    Vec totals[kFoldTotals] = {total, total, total, total};
    while (end - begin >= kFoldTotals * kStep) {
      HR_UNROLL
      for (Vec& each : totals) {
        each = reduction_step(Kind, each, term(begin, kLanes));
        begin += kStep;
      }
    }
    total = reduction_step(Kind, reduction_step(Kind, totals[0], totals[1]),
                           reduction_step(Kind, totals[2], totals[3]));
  }
  line.each(begin, end, [&](int64_t i, int64_t n) {
    total = reduction_step(Kind, total, pad(term(i, n), n, reduction_start(Kind)));
  });
  return total;
}

// Halves long runs, so that a sum's error grows with the logarithm of its length.
template <Reduction Kind, class Line, class Term>
Vec fold_range(const Line& line, int64_t begin, int64_t end, const Term& term) {
  constexpr int64_t kRun = kFoldRun * (Line::kPerVector > 1 ? kFoldTotals * kLanes : 1);
  if (end - begin <= kRun) return fold_run<Kind>(line, begin, end, Term(term));
  const int64_t middle = begin + ((end - begin) / 2 + kRun - 1) / kRun * kRun;
  return reduction_step(Kind, fold_range<Kind>(line, begin, middle, term),
                        fold_range<Kind>(line, middle, end, term));
}

// The reduction of term(offset, lanes) over each line, in that line's lanes.
template <Reduction Kind, class Line, class Term>
HR_INLINE Vec fold(const Line& line, const Term& term) {
  const Vec total = fold_range<Kind>(line, 0, line.length, term);
  if constexpr (Line::kPerVector == 1) return total;
  return across_lanes(total, [](Vec a, Vec b) { return reduction_step(Kind, a, b); });
}

HR_INLINE auto elements(const float* x) {
  return [x](int64_t i, int64_t n) { return load(x + i, n); };
}

// Sets each line of y to term(offset, lanes).
template <class Line, class Term>
HR_INLINE void assign(const Line& line, float* y, const Term& term) {
  line.each(0, line.length, [&](int64_t i, int64_t n) { store(y + i, term(i, n), n); });
}

template <class Line>
HR_INLINE Vec log_total(const Line& line, const float* x, Vec highest) {
  return Math::log(fold<Reduction::sum>(
      line, [=](int64_t i, int64_t n) { return Math::exp(load(x + i, n) - highest); }));
}

// The same, but with the leading 1 kept out of the sum, so that a result near 0 keeps its digits.
template <class Line>
HR_INLINE Vec precise_log_total(const Line& line, const float* x, Vec highest) {
  const auto sum = [=](auto term) {
    return fold<Reduction::sum>(
        line, [=](int64_t i, int64_t n) { return term(load(x + i, n) - highest); });
  };
  const Vec ties = sum([](Vec shifted) { return shifted == 0.0F ? splat(1) : Vec{}; });
  const Vec rest = sum([](Vec shifted) { return shifted == 0.0F ? Vec{} : Math::exp(shifted); });
  return Math::log1p(ties - 1.0F + rest);
}

constexpr int64_t kBandWidth = 1024;

// As fold_range across lines, and in its order, but for up to kBandWidth of them. Reading whole
// rows lets the processor fetch ahead, which matters for the gradient of a bias.
template <Reduction Kind>
void fold_band(Lines lines, const float* x, float* totals) {
  const auto take = [=](const float* row) {
    for_each_vector(0, lines.width, [=](int64_t i, int64_t n) {
      store(totals + i, reduction_step(Kind, load(totals + i), load(row + i, n)));
    });
  };
  if (lines.length <= kFoldRun) {
    for (int64_t i = 0; i < lines.width; i += kLanes) {
      store(totals + i, splat(reduction_start(Kind)));
    }
    for (int64_t position = 0; position < lines.length; ++position)
      take(x + position * lines.stride);
    return;
  }
  const int64_t half = (lines.length / 2 + kFoldRun - 1) / kFoldRun * kFoldRun;
  float rest[kBandWidth];
  fold_band<Kind>({half, lines.stride, lines.width}, x, totals);
  fold_band<Kind>({lines.length - half, lines.stride, lines.width}, x + half * lines.stride, rest);
  take(rest);
}

void reduce(Reduction reduction, Lines lines, const float* x, float* y, float scale) {
  visit_kind(reduction, [=]<Reduction Kind>(Constant<Kind>) {
    if (lines.stride > 1 && lines.width >= int64_t{4} * kLanes) {
      for (int64_t first = 0; first < lines.width; first += kBandWidth) {
        const int64_t width = smaller(lines.width - first, kBandWidth);
        float totals[kBandWidth];
        fold_band<Kind>({lines.length, lines.stride, width}, x + first, totals);
        for_each_vector(0, width, [&](int64_t i, int64_t n) {
          store(y + first + i, load(totals + i) * scale, n);
        });
      }
      return;
    }
    for_each_line(lines, [=](const auto& line, int64_t first, int64_t index) {
      store(y + index, fold<Kind>(line, elements(x + first)) * scale, line.width);
    });
  });
}

void softmax(bool logarithm, Lines lines, const float* x_lines, float* y_lines) {
  for_each_line(lines, [=](const auto& line, int64_t first, int64_t /*index*/) {
    const float* x = x_lines + first;
    float* y = y_lines + first;
    const Vec highest = fold<Reduction::max>(line, elements(x));
    if (logarithm) {
      const Vec shift = precise_log_total(line, x, highest);
      return assign(line, y,
                    [=](int64_t i, int64_t n) { return load(x + i, n) - highest - shift; });
    }
    const Vec scale = 1.0F / fold<Reduction::sum>(line, [=](int64_t i, int64_t n) HR_INLINED {
                        const Vec weight = Math::exp(load(x + i, n) - highest);
                        store(y + i, weight, n);
                        return weight;
                      });
    assign(line, y, [=](int64_t i, int64_t n) { return load(y + i, n) * scale; });
  });
}

void softmax_gradient(bool logarithm, Lines lines, const float* y_lines, const float* dy_lines,
                      float* dx) {
  for_each_line(lines, [=](const auto& line, int64_t first, int64_t /*index*/) {
    const auto y = elements(y_lines + first);
    const auto dy = elements(dy_lines + first);
    if (logarithm) {
      const Vec total = fold<Reduction::sum>(line, dy);
      assign(line, dx + first, [=](int64_t i, int64_t n) {
        return softmax_slope<Math>(true, y(i, n), dy(i, n), total);
      });
    } else {
      const Vec total = fold<Reduction::sum>(
          line, [=](int64_t i, int64_t n) { return softmax_term<Math>(y(i, n), dy(i, n)); });
      assign(line, dx + first, [=](int64_t i, int64_t n) {
        return softmax_slope<Math>(false, y(i, n), dy(i, n), total);
      });
    }
  });
}

// Number `Which` of the `Count` that each line has, in that line's lanes.
template <int Count, int Which, class Line>
HR_INLINE Vec per_line(const Line& line, const float* numbers) {
  static_assert(Count <= 2);
  if constexpr (Line::kPerVector > 1) return splat(numbers[Which]);
  const int64_t span = Count * line.width;
  const Vec low = load(numbers, smaller(span, kLanes));
  if constexpr (Count == 1) return low;
  const Vec high = span > kLanes ? load(numbers + kLanes, span - kLanes) : Vec{};
  return every_other<1, Which>(low, high, LaneIndices{});
}

void normalizers(Lines lines, const float* x, float* normalizers) {
  for_each_line(lines, [=](const auto& line, int64_t first, int64_t index) {
    const Vec highest = fold<Reduction::max>(line, elements(x + first));
    const Vec shift = log_total(line, x + first, highest);
    for (int64_t lane = 0; lane < line.width; ++lane) {
      normalizers[2 * (index + lane)] = highest[lane];
      normalizers[2 * (index + lane) + 1] = shift[lane];
    }
  });
}

void scaled_softmax(Lines lines, const float* x, const float* normalizers, const float* scales,
                    float* y) {
  for_each_line(lines, [=](const auto& line, int64_t first, int64_t index) {
    const Vec highest = per_line<2, 0>(line, normalizers + 2 * index);
    const Vec shift = per_line<2, 1>(line, normalizers + 2 * index);
    const Vec scale = per_line<1, 0>(line, scales + index);
    assign(line, y + first, [=](int64_t i, int64_t n) {
      return Math::exp(load(x + first + i, n) - highest - shift) * scale;
    });
  });
}

// In double precision, since the square of an exploding gradient overflows a float.
double sum_of_squares(const float* x, int64_t count) {
  using Doubles = double __attribute__((vector_size(8 * kLanes)));
  Doubles squares{};
  for_each_vector(0, count, [&](int64_t i, int64_t n) {
    const Doubles wide = __builtin_convertvector(load(x + i, n), Doubles);
    squares += wide * wide;
  });
  double total = 0;
  for (int lane = 0; lane < kLanes; ++lane) total += squares[lane];
  return total;
}

}  // namespace
}  // namespace hr::cpu
