// Keeping images in the back end's own layout from one layer to the next.
//
// The API has channels first. An op that needs another order lowers to a transpose, its primitive,
// and a transpose back. As later ops are emitted, that last transpose moves behind those that do
// not mind the order, until it meets its inverse and both vanish. This happens before
// differentiation, so the backward pass has the same layout.
#pragma once

#include <optional>

#include "graph/rewrite.hpp"

namespace hr {

// For images of rank 3 or more. Where the back end has channels first, both return x.
Term to_own_layout(Term x);
Term from_own_layout(Term x);

// The axes of the transpose that gives `layout` from the other one.
Integers axes_to(Layout layout, int rank);

// What `node` gives, if it is better made in another way than by appending it.
std::optional<Term> keep_layout(const Lowering& node);

}  // namespace hr
