// What the table and the page say alike. A cell with nothing to report is empty.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <string>

#include "base/text.hpp"
#include "runtime/profiler/profile.hpp"
#include "runtime/profiler/text_table.hpp"

namespace hr::wording {

struct Phase {
  const char* name;
  double PhaseSeconds::* seconds;
};

inline constexpr std::array kPhases = {
    Phase{"filters", &PhaseSeconds::filters}, Phase{"input", &PhaseSeconds::input},
    Phase{"product", &PhaseSeconds::product}, Phase{"output", &PhaseSeconds::output}};

// "cpu, 2 threads; image (1, 3, 224, 224); forward".
inline std::string setting(const Profile& profile) {
  const auto input = [](const Profile::Input& given) {
    return concat(given.name, " ", given.shape);
  };
  const std::string threads =
      concat(", ", profile.threads, profile.threads == 1 ? " thread" : " threads");
  const std::string gpu = concat(", ", name_of(profile.precision), ", ", profile.launches);
  return concat(profile.device, profile.device == "cpu" ? threads : gpu, "; ",
                profile.inputs.empty() ? "no inputs" : join(profile.inputs, input),
                profile.backward ? "; forward and backward" : "; forward");
}

inline std::string milliseconds(const Profile& profile, double seconds) {
  return seconds > 0 ? fixed(1000 * seconds, profile.total_seconds < 1e-3 ? 4 : 3) : "";
}

inline std::string percent(double share) { return fixed(100 * share, 1) + "%"; }

inline std::string gflops(const Cost& cost) {
  return cost.operations > 0 ? fixed(cost.gflops(), 1) : "";
}

inline std::string parameters(int64_t count) { return count > 0 ? with_commas(count) : ""; }

// "winograd_6 / winograd_4" if the backward pass differs.
inline std::string algorithms(const LayerProfile& layer) {
  const bool differs =
      !layer.backward_algorithm.empty() && layer.backward_algorithm != layer.algorithm;
  return differs ? concat(layer.algorithm, " / ", layer.backward_algorithm) : layer.algorithm;
}

// Empty if all the layers have the model's.
inline std::string precision(const Profile& profile, const LayerProfile& layer) {
  return std::ranges::any_of(profile.layers, &LayerProfile::quantized) ? layer.precision : "";
}

// "3x3". Empty unless the layer is a convolution, as are the next two.
inline std::string kernel_size(const LayerProfile& layer) {
  std::string text;
  for (const int64_t side : layer.kernel_size) text += concat(text.empty() ? "" : "x", side);
  return text;
}

// "2" if it is that along every axis, and otherwise "2x1".
inline std::string stride(const LayerProfile& layer) {
  std::string text;
  for (const int64_t step : layer.stride) {
    text += concat(text.empty() ? "" : "x", step);
    if (std::ranges::count(layer.stride, step) == layer.stride.rank()) break;
  }
  return text;
}

inline std::string groups(const LayerProfile& layer) {
  return layer.groups > 0 ? concat(layer.groups) : "";
}

// "matmul (attention)".
inline std::string op(const LayerProfile& layer) {
  return layer.spelled_out ? concat(layer.op, " (", layer.kind, ")") : layer.op;
}

// From "/encoder/0/out/MatMul", the layer "/encoder/0/Add" is "../Add".
inline std::string fused(const LayerProfile& layer) {
  return join(layer.fused, [&](const std::string& name) {
    const std::string_view shared(name.begin(), std::ranges::mismatch(name, layer.name).in1);
    const size_t slash = shared.rfind('/');
    if (slash == std::string_view::npos || slash == 0) return name;
    std::string way;
    for (const char character : layer.name.substr(slash + 1)) way += character == '/' ? "../" : "";
    return (way.empty() ? "./" : way) + name.substr(slash + 1);
  });
}

inline std::string name_of(const Subtotal& part) {
  return part.name.empty() ? "(none)" : part.name;
}

// Of the slowest of `parts`, and never zero.
template <class Parts>
double longest_seconds(const Parts& parts) {
  double longest = 1e-12;
  for (const Cost& part : parts) longest = std::max(longest, part.seconds());
  return longest;
}

}  // namespace hr::wording
