// What the ops that move elements share.
#pragma once

#include "graph/ops/families.hpp"
#include "graph/symbols.hpp"

namespace hr::ops {

// An `evaluate` for ops that give input 0's elements in order, or repeat its only one.
inline Symbol same_symbol(const Operands& op, int64_t index) {
  return broadcast_symbol(op.symbols(0), index);
}

// Input 0, broadcast to the shape of output 0.
Launch bind_expand(Binder& op);

// x, as int32 if its elements are smaller than that.
inline Term as_words(Term x) {
  return size_of(x.type().dtype) == 1 ? emit("cast", {x}, {{"dtype", "int32"}}) : x;
}

}  // namespace hr::ops
