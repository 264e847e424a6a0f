// The functions that a recurrent layer's `activations` may name.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/term.hpp"

namespace hr::ops {

struct GateKind {
  std::string_view name;
  std::string_view onnx;
  size_t argument_count;
  std::array<float, 2> defaults;
  Term (*apply)(Term x, double alpha, double beta);
};

std::span<const GateKind> gate_kinds();

struct GateFunction {
  const GateKind* kind = nullptr;
  std::array<float, 2> arguments{};  // ONNX's alpha and beta.

  Term operator()(Term x) const { return kind->apply(x, arguments[0], arguments[1]); }
  bool operator==(const GateFunction&) const = default;
};

using GateFunctions = std::vector<GateFunction>;

// To and from the attribute: "hardsigmoid(0.2, 0.5), tanh, tanh".
std::string to_string(const GateFunctions& functions);
GateFunctions parse_gate_functions(std::string_view text);

// Those of one direction of the layer `op` when it has no `activations`.
GateFunctions usual_gate_functions(std::string_view op);

// Those of one direction of a layer or a cell.
GateFunctions gate_functions_of(const Node& layer, int64_t direction);

}  // namespace hr::ops
