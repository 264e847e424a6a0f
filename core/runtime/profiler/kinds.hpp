// What sort of work a row of a profile is, however the network spelled it.
#pragma once

#include <span>
#include <string_view>

#include "graph/operands.hpp"

namespace hr {

// "convolution", "attention" and so on. `learned` tells whether the layer reads parameters.
std::string_view kind_of(const Operands& layer, bool learned);

// That of a row whose own layer is of the kind `own`. It also does the work of layers of the kinds
// `fused`, with these primitives.
std::string_view kind_of_row(std::string_view own, std::span<const std::string_view> fused,
                             std::span<const Op* const> primitives);

}  // namespace hr
