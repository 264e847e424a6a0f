// Rewrites that come before differentiation. As each primitive is emitted, it and the primitives
// behind it are compared with patterns, and a match is emitted in a better form: an activation that
// someone spelled out becomes the op, with its own gradient and its place in an epilogue.
#pragma once

#include <optional>

#include "graph/rewrite.hpp"

namespace hr {

// What `node` gives, if a pattern ends in it. What that leaves unread is pruned later.
std::optional<Term> rewrite_pattern(const Lowering& node);

}  // namespace hr
