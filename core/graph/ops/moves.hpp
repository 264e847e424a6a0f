// What the ops that move elements share.
#pragma once

#include "graph/ops/families.hpp"
#include "graph/symbols.hpp"

namespace hr::ops {

// An `evaluate` for ops that give input 0's elements in order, or repeat its only one.
inline Symbol same_symbol(const Operands& op, int64_t index) {
  return broadcast_symbol(op.symbols(0), index);
}

// The gradient of an op that only gives input 0 another shape.
inline void view_gradient(Backprop& op) {
  op.give(0, emit("reshape_like", {op.output_gradient(), op.input(0)}));
}

// Input 0, broadcast to the shape of output 0.
Launch bind_expand(Binder& op);

// The dtype in which an expression moves elements of this one unchanged.
inline DType register_dtype(DType dtype) { return size_of(dtype) == 1 ? DType::int32 : dtype; }

}  // namespace hr::ops
