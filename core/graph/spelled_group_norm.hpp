// GroupNorm as PyTorch exports it: an instance norm of images that are reshaped to (batch, groups,
// -1) and back, and then a weight and a bias for each channel.
#pragma once

#include <optional>

#include "graph/rewrite.hpp"

namespace hr {

// What `node` gives, from the op `group_norm`, if it adds that bias and the images can then stay in
// the back end's own layout.
std::optional<Term> raise_group_norm(const Lowering& node);

}  // namespace hr
