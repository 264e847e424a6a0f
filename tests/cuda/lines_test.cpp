// The kernels that work along an axis.
#include <cmath>

#include "check.hpp"
#include "comparison.hpp"
#include "kernels/losses.hpp"
#include "kernels/optimizer.hpp"
#include "kernels/reductions.hpp"

using namespace hr;
using namespace hr::test;

namespace {

constexpr double kRounding = 1e-5;

// Teams of one thread, of part of a warp and of several warps, side by side and interleaved, in
// grids that loop and with lines that are cut into parts.
constexpr Axis kAxes[] = {{0, 5, 1},   {3, 5, 0},    {1, 1, 1},     {7, 10, 1},   {70, 33, 1},
                          {5, 129, 1}, {2, 1031, 1}, {3, 37, 2},    {2, 300, 5},  {1, 64, 45},
                          {3, 2, 67},  {1, 700, 17}, {1, 17001, 1}, {17000, 2, 1}};

int64_t count_of(Axis axis) { return axis.outer * axis.extent * axis.inner; }

std::string label_of(Axis axis) {
  return concat(axis.outer, " x ", axis.extent, " x ", axis.inner);
}

// Few distinct values, so that there are ties.
std::vector<float> draw_with_ties(Side& side, int64_t count) {
  std::vector<float> values = side.draw(count);
  for (float& value : values) value = std::round(value);
  return values;
}

void classify(Side& side, const Classification& task) {
  float* normalizers = side.output(2 * task.rows);
  kernel::cross_entropy(side.kernels, task, side.output(task.rows), normalizers, {side.fault(), 3});
  kernel::cross_entropy_gradient(side.kernels, task, normalizers, side.random(task.rows),
                                 side.output(task.rows * task.classes));
  kernel::count_hits(side.kernels, task, side.output(task.rows), {side.fault(), 4});
}

}  // namespace

TEST(reductions_and_argmax) {
  for (const Axis axis : kAxes) {
    compare(label_of(axis), kRounding, [&](Side& side) {
      const int64_t lines = axis.outer * axis.inner;
      const float* x = side.random(count_of(axis), 0, 1);
      kernel::reduce(side.kernels, Reduction::sum, axis, x, side.output(lines), 0.5F);
      kernel::reduce(side.kernels, Reduction::min, axis, x, side.output(lines), 1);

      std::vector<float> values = draw_with_ties(side, count_of(axis));
      for (int64_t i = 40; i < count_of(axis); i += 511) values[i] = NAN;
      x = side.put(values);
      kernel::reduce(side.kernels, Reduction::max, axis, x, side.output(lines), 1);
      kernel::argmax(side.kernels, axis, x,
                     static_cast<int64_t*>(side.output(DType::int64, lines)));
    });
  }
}

TEST(reductions_of_nothing_and_of_infinities) {
  compare("edges", 0, [](Side& side) {
    kernel::reduce(side.kernels, Reduction::sum, {3, 0, 2}, side.random(0), side.output(6), 1);
    const float* x = side.put(std::vector<float>(300, -INFINITY));
    kernel::reduce(side.kernels, Reduction::max, {1, 300, 1}, x, side.output(1), 1);
    kernel::argmax(side.kernels, {1, 300, 1}, x,
                   static_cast<int64_t*>(side.output(DType::int64, 1)));
  });
}

TEST(softmax_and_its_gradient) {
  for (const Axis axis : kAxes) {
    for (const bool logarithm : {false, true}) {
      compare(concat(label_of(axis), logarithm ? ", log" : ""), kRounding, [&](Side& side) {
        const Softmax softmax{axis, logarithm};
        float* y = side.output(count_of(axis));
        kernel::softmax(side.kernels, softmax, side.random(count_of(axis), 90, 96), y);
        kernel::softmax_gradient(side.kernels, softmax, y, side.random(count_of(axis), 0, 1),
                                 side.output(count_of(axis)));
      });
    }
  }
}

TEST(softmax_ignores_padding_and_masked_scores) {
  const std::vector<int64_t> lengths{41, 0, 6, 99, -1};
  for (const int64_t inner : {1, 3}) {
    const Axis axis{10, 41, inner};
    compare(label_of(axis), kRounding, [&](Side& side) {
      std::vector<float> values = side.draw(count_of(axis));
      std::vector<float> slopes = side.draw(count_of(axis));
      for (int64_t i = 0; i < count_of(axis); ++i) {
        const int64_t position = i / inner % axis.extent;
        if (position < 4) values[i] = -INFINITY;
        if (position >= lengths[i / inner / axis.extent / 2]) values[i] = slopes[i] = NAN;
      }
      const Softmax softmax{axis, false, side.put(lengths), 2};
      float* y = side.output(count_of(axis));
      kernel::softmax(side.kernels, softmax, side.put(values), y);
      kernel::softmax_gradient(side.kernels, softmax, y, side.put(slopes),
                               side.output(count_of(axis)));
    });
  }
}

TEST(cross_entropy_and_hits) {
  for (const Axis axis : kAxes) {
    if (axis.inner != 1) continue;
    compare(label_of(axis), kRounding, [&](Side& side) {
      const void* labels =
          side.random(DType::int64, axis.outer, 0, static_cast<float>(axis.extent));
      classify(side, {side.put(draw_with_ties(side, count_of(axis))),
                      static_cast<const int64_t*>(labels), axis.outer, axis.extent});
    });
  }
}

TEST(the_first_bad_label_outside_the_padding_is_reported) {
  compare("labels", kRounding, [](Side& side) {
    std::vector<int64_t> labels(600, 2);
    labels[150] = 77;  // Padding.
    labels[301] = 5;
    labels[302] = -1;
    labels[599] = INT64_MAX;
    std::vector<float> logits = side.draw(3000);
    logits[750] = NAN;  // Of row 150.
    classify(
        side,
        {side.put(logits), side.put(labels), 600, 5, {side.put<int64_t>({100, 200, 200}), 200, 1}});
  });
}

TEST(the_first_bad_length_is_reported_and_then_kept) {
  compare("lengths", 0, [](Side& side) {
    std::vector<int64_t> lengths(700, 9);
    kernel::check_lengths(side.kernels, side.put(lengths), 700, 9, {side.fault(), 1});
    lengths[300] = 10;
    lengths[650] = -1;
    Fault* fault = side.fault();
    kernel::check_lengths(side.kernels, side.put(lengths), 700, 9, {fault, 2});
    kernel::check_lengths(side.kernels, side.put(lengths), 700, 3, {fault, 3});
  });
}

TEST(running_means) {
  compare("means", 1e-12, [](Side& side) {
    auto* mean = reinterpret_cast<RunningMean*>(side.put<double>({0, 0}));
    const float* factor = side.put<float>({3});
    for (const int64_t count : kCounts) {
      kernel::accumulate(side.kernels, mean, side.random(count), count, 0.5, nullptr);
      kernel::accumulate(side.kernels, mean, side.random(count), count, 2, factor);
    }
  });
}
