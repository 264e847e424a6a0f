// Ops that choose between values, element by element.
#include "graph/ops/families.hpp"
#include "graph/ops/moves.hpp"
#include "graph/symbols.hpp"

namespace hr::ops {
namespace {

Shape broadcast_inputs(const Operands& op) {
  Shape all = op.shape(0);
  for (int input = 1; input < op.count(); ++input) {
    if (!op.has(input)) continue;
    const std::optional<Shape> both = broadcast(all, op.shape(input));
    if (!both) fail(Code::shape, op.describe(input), " does not broadcast with shape ", all);
    all = *both;
  }
  return all;
}

// ---- clip

constexpr int kLowest = 1, kHighest = 2;

ValueTypes infer_clip(const Operands& op) {
  if (op.dtype(0) != DType::int64 && op.dtype(0) != DType::int32) op.float_shape(0);
  for (const int bound : {kLowest, kHighest}) {
    if (op.has(bound)) op.require_same_dtype(0, bound);
  }
  return {{op.dtype(0), broadcast_inputs(op)}};
}

Terms lower_clip(const Lowering& op) {
  Term x = op.input(0);
  if (op.has(kLowest)) x = emit("clip_below", {x, op.input(kLowest)});
  return {op.has(kHighest) ? emit("clip_above", {x, op.input(kHighest)}) : x};
}

Symbol evaluate_clip(const Operands& op, int64_t index) {
  Symbol x = broadcast_symbol(op.symbols(0), index);
  for (const int input : {kLowest, kHighest}) {
    if (!op.has(input)) continue;
    const Symbol bound = broadcast_symbol(op.symbols(input), index);
    if (!x.known || !bound.known) return {};
    x.value = input == kLowest ? std::max(x.value, bound.value) : std::min(x.value, bound.value);
  }
  return x;
}

// ---- where

constexpr int kCondition = 0, kA = 1, kB = 2;

ValueTypes infer_where(const Operands& op) {
  if (op.dtype(kCondition) != DType::boolean) {
    fail(Code::dtype, "'condition' must be bool, but is ", op.dtype(kCondition));
  }
  op.require_same_dtype(kA, kB);
  return {{op.dtype(kA), broadcast_inputs(op)}};
}

Formula where_formula(const Operands& op) {
  return {{Operation::Kind::select}, register_dtype(op.dtype(kA))};
}

void where_gradient(Backprop& op) {
  const Term condition = op.input(kCondition);
  const Term dy = op.output_gradient();
  const Term zero = dy.scalar(0);
  op.give(kA, sum_to(emit("where", {condition, dy, zero}), op.input(kA)));
  op.give(kB, sum_to(emit("where", {condition, zero, dy}), op.input(kB)));
}

Symbol evaluate_where(const Operands& op, int64_t index) {
  const Symbol condition = broadcast_symbol(op.symbols(kCondition), index);
  if (!condition.known) return {};
  return broadcast_symbol(op.symbols(condition.value != 0 ? kA : kB), index);
}

}  // namespace

void add_selection(Table& table) {
  table.push_back(
      {.name = "clip",
       .doc = "`x`, raised to `min` and then lowered to `max`. Either bound may be left out.",
       .inputs = {{"x"}, or_number("min", kOptional), or_number("max", kOptional)},
       .infer = infer_clip,
       .lower = lower_clip,
       .evaluate = evaluate_clip});
  table.push_back({.name = "where",
                   .doc = "`a` where the bool `condition` holds, and `b` elsewhere. They may have "
                          "any dtype, and all three broadcast.",
                   .inputs = {{"condition"}, or_number("a"), or_number("b")},
                   .elementwise = true,
                   .infer = infer_where,
                   .formula = where_formula,
                   .gradient = where_gradient,
                   .evaluate = evaluate_where});
}

}  // namespace hr::ops
