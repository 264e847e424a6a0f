// Recurrent layers on either back end, for the tests of both paths.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "comparison.hpp"
#include "kernels/expression.hpp"
#include "kernels/recurrence.hpp"

namespace hr::test {

inline constexpr Cell kCells[] = {Cell::tanh, Cell::relu, Cell::lstm, Cell::gru,
                                  Cell::gru_reset_first};

// Sets HEADRACE_CUDA_RECURRENCE for as long as it lives.
class ForcedPath {
 public:
  explicit ForcedPath(const char* path) { setenv(kVariable, path, 1); }
  ForcedPath(const ForcedPath&) = delete;
  ForcedPath& operator=(const ForcedPath&) = delete;
  ~ForcedPath() { unsetenv(kVariable); }

 private:
  static constexpr const char* kVariable = "HEADRACE_CUDA_RECURRENCE";
};

// The optional arguments, as bits.
enum Optional : uint16_t {
  kBiases = 1 << 0,
  kH0 = 1 << 1,
  kC0 = 1 << 2,
  kDy = 1 << 3,
  kDh = 1 << 4,
  kDc = 1 << 5,
  kDx = 1 << 6,
  kDweightIh = 1 << 7,
  kDweightHh = 1 << 8,
  kDbiasIh = 1 << 9,
  kDbiasHh = 1 << 10,
  kDh0 = 1 << 11,
  kDc0 = 1 << 12,
  kEveryOptional = (1 << 13) - 1,
};

struct RecurrenceCase {
  Recurrence sizes;              // Without pointers.
  std::vector<int64_t> lengths;  // Empty for none.
  int present = kEveryOptional;
  bool training = true;

  // Runs the layer on random arguments, and then its gradient if `training`.
  void operator()(Side& side) const {
    const auto [cell, batch, hidden] = std::tuple(sizes.cell, sizes.batch, sizes.hidden);
    const int64_t rows = batch * sizes.steps;
    const int64_t width = gate_count(cell) * hidden;
    const int given = cell == Cell::lstm ? present : present & ~(kC0 | kDc | kDc0);
    const auto input = [&](Optional which, int64_t count) {
      return (given & which) != 0 ? side.random(count, -1, 1) : nullptr;
    };
    const auto output = [&](Optional which, int64_t count) {
      return (given & which) != 0 ? side.output(count) : nullptr;
    };
    const auto weights = [&](int64_t columns) {
      const float bound = 1 / std::sqrt(static_cast<float>(columns + 1));
      return side.random(width * columns, -bound, bound);
    };

    Recurrence layer = sizes;
    layer.x = per_step(side, sizes.features);
    layer.lengths = lengths.empty() ? nullptr : side.put(lengths);
    layer.weight_ih = weights(sizes.features);
    layer.weight_hh = weights(hidden);
    layer.bias_ih = input(kBiases, width);
    layer.bias_hh = input(kBiases, width);
    layer.h0 = input(kH0, batch * hidden);
    layer.c0 = input(kC0, batch * hidden);
    const int64_t saved_floats = rows * saved_per_step(cell, hidden);
    float* saved = training ? side.output(saved_floats) : nullptr;
    if (training) fill(side.kernels, saved, saved_floats, NAN);
    kernel::recurrence(side.kernels, layer,
                       {side.output(rows * hidden), side.output(batch * hidden),
                        cell == Cell::lstm ? side.output(batch * hidden) : nullptr, saved});
    if (!training) return;

    kernel::recurrence_gradient(
        side.kernels, layer,
        {.saved = saved,
         .dy = (given & kDy) != 0 ? per_step(side, hidden) : nullptr,
         .dh = input(kDh, batch * hidden),
         .dc = input(kDc, batch * hidden),
         .dx = output(kDx, rows * sizes.features),
         .dweight_ih = output(kDweightIh, width * sizes.features),
         .dweight_hh = output(kDweightHh, width * hidden),
         .dbias_ih = layer.bias_ih != nullptr ? output(kDbiasIh, width) : nullptr,
         .dbias_hh = layer.bias_hh != nullptr ? output(kDbiasHh, width) : nullptr,
         .dh0 = output(kDh0, batch * hidden),
         .dc0 = output(kDc0, batch * hidden)});
    // Its layout is each back end's own, so only its margins are compared.
    fill(side.kernels, saved, saved_floats, 0);
  }

 private:
  // Random rows, with NaN in the padding.
  float* per_step(Side& side, int64_t width) const {
    std::vector<float> values = side.draw(sizes.batch * sizes.steps * width, -1, 1);
    for (int64_t sequence = 0; sequence < std::ssize(lengths); ++sequence) {
      for (int64_t time = clamp_length(lengths[sequence], sizes.steps); time < sizes.steps;
           ++time) {
        const int64_t row =
            sizes.batch_first ? sequence * sizes.steps + time : time * sizes.batch + sequence;
        std::fill_n(values.begin() + row * width, width, NAN);
      }
    }
    return side.put(values);
  }
};

}  // namespace hr::test
