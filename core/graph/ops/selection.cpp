// Ops that choose between values, element by element.
#include "graph/ops/families.hpp"
#include "graph/ops/moves.hpp"
#include "graph/ops/walks.hpp"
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

Terms lower_where(const Lowering& op) {
  const Term a = op.input(kA);
  const Term y = emit("select", {op.input(kCondition), as_words(a), as_words(op.input(kB))});
  return {cast(y, a.dtype())};
}

// (a - b) * condition + b, on the elements' bits. Integers wrap, so that is exactly one of the two,
// even beside a NaN.
Launch bind_select(Binder& op) {
  const DType bits = size_of(op.dtype(kA)) == sizeof(int64_t) ? DType::int64 : DType::int32;
  const Shape shape = op.output_shape();
  const auto strides = [&](int input) { return broadcast_strides(op.shape(input), shape); };
  return [bits, differences = make_walk(shape, strides(kA), strides(kB)),
          products = make_walk(shape, contiguous_strides(shape), strides(kCondition)),
          sums = make_walk(shape, contiguous_strides(shape), strides(kB)),
          count = op.shape(kCondition).count(),
          offset = op.reserve(byte_size(bits, op.shape(kCondition)))](const Frame& frame) {
    Kernels& kernels = frame.kernels();
    void* mask = frame.workspace<void>(offset);
    void* y = frame.out<void>();
    kernels.convert(DType::boolean, frame.in<void>(kCondition), bits, mask, count, 1);
    kernels.binary(Binary::subtract, bits, differences, frame.in<void>(kA), frame.in<void>(kB), y);
    kernels.binary(Binary::multiply, bits, products, y, mask, y);
    kernels.binary(Binary::add, bits, sums, y, frame.in<void>(kB), y);
  };
}

void select_gradient(Backprop& op) {
  const Term condition = op.input(kCondition);
  const Term dy = op.output_gradient();
  const Term zero = dy.scalar(0);
  op.give(kA, sum_to(emit("select", {condition, dy, zero}), op.input(kA)));
  op.give(kB, sum_to(emit("select", {condition, zero, dy}), op.input(kB)));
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
                   .infer = infer_where,
                   .lower = lower_where,
                   .evaluate = evaluate_where});
  table.push_back({.name = "select",
                   .inputs = {{"condition"}, {"a"}, {"b"}},
                   .internal = true,
                   .elementwise = true,
                   .infer = infer_where,
                   .bind = bind_select,
                   .gradient = select_gradient,
                   .evaluate = evaluate_where});
}

}  // namespace hr::ops
