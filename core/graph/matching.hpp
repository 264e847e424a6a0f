// Finding a pattern among the primitives that have been emitted.
#pragma once

#include <optional>

#include "graph/pattern_syntax.hpp"
#include "graph/rewrite.hpp"

namespace hr {

// Emits `to` in place of `node`, if that and the primitives behind it spell `from`.
std::optional<Term> replace(const Lowering& node, const Pattern& from, const Pattern& to);

}  // namespace hr
