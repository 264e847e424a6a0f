// Finding a pattern among the primitives that have been emitted.
#pragma once

#include <optional>

#include "graph/pattern_syntax.hpp"
#include "graph/rewrite.hpp"

namespace hr {

// Emits `to` in place of `node`, if that and the primitives behind it spell `from`.
std::optional<Term> replace(const Lowering& node, const Pattern& from, const Pattern& to);

// The element of a float32 constant that has only one, whatever its axes.
std::optional<float> number_in(Term x);

}  // namespace hr
