// Shapes as values, and the ops that are given such values. See graph/symbols.hpp.
#include "graph/ops/families.hpp"
#include "graph/ops/moves.hpp"
#include "graph/symbols.hpp"

namespace hr::ops {
namespace {

// ---- shape

ValueTypes infer_shape(const Operands& op) { return {{DType::int64, {op.rank(0)}}}; }

Symbol evaluate_shape(const Operands& op, int64_t axis) { return symbols_of(op.shape(0))[axis]; }

// This runs only if a kernel reads the result, or it is an output.
Launch bind_shape(const Binder& op) {
  return [shape = op.shape(0)](const Frame& frame) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      kernel::iota(frame, frame.out() + axis, 1, shape[axis]);
    }
  };
}

// ---- arange

ValueTypes infer_arange(const Operands& op) {
  const Symbol stop = op.symbol(0);
  return {{DType::int64, {stop.known ? std::max<int64_t>(stop.value, 0) : stop.value}}};
}

Launch bind_arange(const Binder& op) {
  return [count = op.output_shape().count()](const Frame& frame) {
    kernel::iota(frame, frame.out(), count, 0);
  };
}

// ---- dynamic_reshape and broadcast_to

constexpr int kShape = 1;

Symbols wanted_extents(const Operands& op) {
  op.require_integers(kShape);
  if (op.rank(kShape) != 1) fail(Code::shape, op.describe(kShape), " must have one axis");
  return op.symbols(kShape);
}

ValueTypes infer_reshape(const Operands& op) {
  const Symbols wanted = wanted_extents(op);
  const auto refuse = [&](std::string_view reason) {
    fail(Code::shape, "cannot reshape ", op.describe(0), " to (", join(wanted, std::identity{}),
         "): ", reason);
  };
  Shape result;
  Shape rest = op.shape(0);  // With 1 for each named extent that the result has too.
  Shape given;
  int free_axis = -1;
  bool countable = true;
  for (const auto& [extent, known] : wanted) {
    if (!known) {
      const auto axis = static_cast<int>(std::ranges::find(rest, extent) - rest.begin());
      countable = countable && extent != kUnknown && axis < rest.rank();
      if (countable) rest[axis] = 1;
    } else if (extent >= 0) {
      given.push_back(extent);
    } else if (extent != -1 || std::exchange(free_axis, result.rank()) >= 0) {
      refuse("only one extent may be negative, and it must be -1");
    }
    result.push_back(extent);
  }
  static_assert(kUnknown == -1, "an extent that cannot be inferred yet is left as it is");
  if (!countable) return {{op.dtype(0), result}};

  const bool empty = given.count() == 0;
  if (empty && free_axis >= 0) refuse("beside 0, -1 could be any extent");
  const std::optional<int64_t> left = count_extent(rest, empty ? 1 : given.count());
  if (!left || (free_axis < 0 && !unify(*left, empty ? 0 : 1))) {
    refuse("the numbers of elements differ");
  } else if (free_axis >= 0) {
    result[free_axis] = *left;
  }
  return {{op.dtype(0), result}};
}

ValueTypes infer_broadcast(const Operands& op) {
  Shape wanted;
  for (const auto& [extent, known] : wanted_extents(op)) {
    if (known && extent < 0) fail(Code::shape, "'shape' has the negative extent ", extent);
    wanted.push_back(extent);
  }
  const std::optional<Shape> shape = broadcast(op.shape(0), wanted);
  if (!shape) fail(Code::shape, op.describe(0), " does not broadcast to ", wanted);
  return {{op.dtype(0), *shape}};
}

}  // namespace

void add_shape_values(Table& table) {
  table.push_back({.name = "shape",
                   .doc = "The int64 extents that `x` has in a call.\n"
                          "They, and integers computed from them and from constants, can be given "
                          "to `arange`, `broadcast_to`, `dynamic_reshape` and `dynamic_slice`. See "
                          "[Shapes as values](ops.md#shapes-as-values).",
                   .inputs = {{"x", kShapeOnly}},
                   .infer = infer_shape,
                   .bind = bind_shape,
                   .evaluate = evaluate_shape});
  table.push_back({.name = "arange",
                   .doc = "The int64 numbers from 0 to below `stop`, which may come from a shape.",
                   .inputs = {sizes("stop")},
                   .infer = infer_arange,
                   .bind = bind_arange,
                   .evaluate = [](const Operands&, int64_t index) { return Symbol{index, true}; }});
  table.push_back(
      {.name = "dynamic_reshape",
       .doc = "`x` in a shape that comes from other shapes. One extent may be -1, and 0 means 0.",
       .inputs = {{"x"}, sizes("shape")},
       .traits = {Trait::reshapes},
       .infer = infer_reshape,
       .bind = bind_alias,
       .gradient = view_gradient,
       .evaluate = same_symbol});
  table.push_back(
      {.name = "broadcast_to",
       .doc = "`x`, repeated as it would be beside an operand of `shape`.",
       .inputs = {{"x"}, sizes("shape")},
       .infer = infer_broadcast,
       .bind = bind_expand,
       .gradient = [](Backprop& op) { op.give(0, sum_to(op.output_gradient(), op.input(0))); },
       .evaluate = same_symbol});
}

}  // namespace hr::ops
