// Resizing along one axis. Each output is a weighted sum of a run of inputs, its taps. A kernel
// first makes a table of the taps, and then applies that to every line.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.hpp"
#include "kernels/registry.hpp"
#include "kernels/types.hpp"

namespace hr {

// These are ONNX's, in the order of the attributes' choices.
enum class Interpolation : uint8_t { nearest, linear, cubic };
enum class Rounding : uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil };
enum class Coordinates : uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
};

struct Resampling {
  Axis axis;            // Of x. No extent is 0.
  int64_t outputs = 0;  // The extent that y has instead. It is not 0 either.
  float scale = 1;
  Interpolation interpolation = Interpolation::nearest;
  Rounding rounding = Rounding::round_prefer_floor;
  Coordinates coordinates = Coordinates::half_pixel;
  bool exclude_outside = false;
  bool antialias = false;
  float cubic_a = 0;
  float fill = 0;  // Of an output whose crop leaves x.

  // Each is one number on the device, which may be anything, or null.
  const float* given_scale = nullptr;  // It replaces `scale`.
  const float* crop_start = nullptr;   // These two replace `coordinates`.
  const float* crop_stop = nullptr;
};

// The positions [first, end).
struct TapRun {
  int64_t first;
  int64_t end;
};

struct TapTable {
  TapRun* taps;    // (outputs)
  float* weights;  // (outputs, width), from each run's first position on.
  int64_t width;
};

// It is 0 for an input that is not among the output's taps.
HR_PORTABLE float tap_weight(const TapTable& table, int64_t output, int64_t input) {
  const TapRun run = table.taps[output];
  if (input < run.first || input >= run.end) return 0;
  return table.weights[output * table.width + input - run.first];
}

// How many inputs the filter spans for each one that it spans without antialiasing.
HR_PORTABLE double filter_stretch(const Resampling& r, double scale) {
  const double least_scale =
      (static_cast<double>(r.outputs) - 0.5) / static_cast<double>(r.axis.extent);
  return r.antialias ? 1 / ::fmin(::fmax(scale, least_scale), 1.0) : 1;
}

HR_PORTABLE double filter_radius(const Resampling& r) {
  return r.interpolation == Interpolation::cubic ? 2 : 1;
}

// The most taps that an output has, whatever the scale turns out to be.
HR_PORTABLE int64_t most_taps(const Resampling& r) {
  if (r.interpolation == Interpolation::nearest) return 1;
  const double span = ::ceil(2 * filter_radius(r) * filter_stretch(r, 0));
  return static_cast<int64_t>(::fmin(span, static_cast<double>(r.axis.extent)));
}

HR_PORTABLE double filter_weight(const Resampling& r, double offset) {
  const double d = ::fabs(offset);
  const double a = r.cubic_a;
  if (r.interpolation == Interpolation::linear) return 1 - d;
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (d - 1) * (d - 2) * (d - 2);
}

// Where an output lies among the inputs. This is in float32, as in ONNX Runtime and PyTorch, since
// its rounding decides which input is the nearest.
HR_PORTABLE float source_of(const Resampling& r, float scale, int64_t output) {
  const auto at = static_cast<float>(output);
  const auto inputs = static_cast<float>(r.axis.extent);
  const auto outputs = static_cast<float>(r.outputs);
  if (r.crop_start != nullptr) {
    const float start = *r.crop_start;
    if (r.outputs == 1) return 0.5F * (start + *r.crop_stop) * (inputs - 1);
    return start * (inputs - 1) + at * (*r.crop_stop - start) * (inputs - 1) / (outputs - 1);
  }
  const float centre = (at + 0.5F) / scale;
  switch (r.coordinates) {
    case Coordinates::half_pixel: break;
    case Coordinates::half_pixel_symmetric:
      return inputs / 2 * (1 - outputs / (scale * inputs)) + centre - 0.5F;
    case Coordinates::pytorch_half_pixel: return r.outputs > 1 ? centre - 0.5F : 0;
    case Coordinates::align_corners: return r.outputs > 1 ? at * (inputs - 1) / (outputs - 1) : 0;
    case Coordinates::asymmetric: return at / scale;
  }
  return centre - 0.5F;
}

// The largest integer that is not above x, which must fit. Baseline x86 has no instruction for it.
HR_PORTABLE int64_t round_down(double x) {
  const auto whole = static_cast<int64_t>(x);
  return static_cast<double>(whole) > x ? whole - 1 : whole;
}

HR_PORTABLE int64_t nearest_input(Rounding rounding, double source) {
  switch (rounding) {
    case Rounding::round_prefer_floor: return -round_down(0.5 - source);
    case Rounding::round_prefer_ceil: return round_down(source + 0.5);
    case Rounding::ceil: return -round_down(-source);
    case Rounding::floor: break;
  }
  return round_down(source);
}

// Fills in one output's row of the table. The outermost inputs stand in for those beyond them.
HR_PORTABLE void find_taps(const Resampling& r, const TapTable& table, int64_t output) {
  const int64_t last = r.axis.extent - 1;
  const float scale = r.given_scale != nullptr ? *r.given_scale : r.scale;
  double source = source_of(r, scale, output);
  const bool inside = source >= 0 && source <= static_cast<double>(last);
  if (r.crop_start != nullptr && !inside) {
    const int64_t edge = source < 0 ? 0 : last + 1;
    table.taps[output] = {edge, edge};
    return;
  }
  if (!inside) source = ::fmin(::fmax(source, -1.0), static_cast<double>(last + 1));
  float* const weights = table.weights + output * table.width;
  if (r.interpolation == Interpolation::nearest) {
    const int64_t input = clamp_length(nearest_input(r.rounding, source), last);
    table.taps[output] = {input, input + 1};
    weights[0] = 1;
    return;
  }
  const double stretch = filter_stretch(r, scale);
  const int64_t lowest = round_down(source - filter_radius(r) * stretch) + 1;
  const int64_t highest = -round_down(-source - filter_radius(r) * stretch) - 1;
  const int64_t first = clamp_length(lowest, last);
  const int64_t count = clamp_length(clamp_length(highest, last) + 1 - first, table.width);
  table.taps[output] = {first, first + count};
  const auto weight_of = [&](int64_t tap) {
    const int64_t input = first + tap;
    const int64_t from = input == 0 && !r.exclude_outside ? lowest : input;
    const int64_t to = input == last && !r.exclude_outside ? highest : input;
    double sum = 0;
    for (int64_t at = from; at <= to; ++at) {
      sum += filter_weight(r, (static_cast<double>(at) - source) / stretch);
    }
    return sum;
  };
  double total = 0;
  for (int64_t tap = 0; tap < count; ++tap) total += weight_of(tap);
  for (int64_t tap = 0; tap < count; ++tap) {
    weights[tap] = count == 1 ? 1 : static_cast<float>(weight_of(tap) / total);
  }
}

// The outputs that have `input` among their taps, given runs that only rise or only fall.
HR_PORTABLE TapRun readers_of(const TapRun* taps, int64_t outputs, int64_t input) {
  const TapRun head = taps[0];
  const TapRun tail = taps[outputs - 1];
  const bool falling = head.first + head.end > tail.first + tail.end;
  // How many outputs come before the first run that is wholly, or partly, past the input.
  const auto count_before = [&](bool wholly) {
    int64_t low = 0;
    for (int64_t high = outputs; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      const TapRun run = taps[middle];
      const bool past = wholly != falling ? run.first > input : run.end > input;
      if (past != falling) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  };
  return {count_before(false), count_before(true)};
}

namespace kernel {

inline constinit Kernel<void(const Resampling& resampling, Input x, Output y)> resample{"resample"};
inline constinit Kernel<void(const Resampling& resampling, Input dy, Output dx)> resample_gradient{
    "resample_gradient"};

}  // namespace kernel

}  // namespace hr
