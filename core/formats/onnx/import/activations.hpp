#pragma once

#include "graph/term.hpp"

namespace hr::onnx {

// GELU's approximation by tanh.
Term tanh_gelu(Term x);

}  // namespace hr::onnx
