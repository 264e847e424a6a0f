// Ordering and running sums along an axis.
#include "kernels/sorting.hpp"

#include "graph/ops/families.hpp"
#include "graph/ops/strides.hpp"

namespace hr::ops {
namespace {

Axis axis_of(const Operands& op) {
  const int axis = op.axis("axis", op.rank(0));
  return around(op.shape(0), axis, axis + 1);
}

// ---- argsort, sort and topk. The last two gather what the positions name, which gives gradients.

constexpr int kCount = 1;

ValueTypes infer_positions(const Operands& op) {
  Shape shape = op.shape(0);
  int64_t& extent = shape[op.axis("axis", shape.rank())];
  if (op.has(kCount)) {
    const Symbol k = op.symbol(kCount);
    if (k.known && k.value < 0) fail(Code::value, "k must not be negative, but is ", k);
    if (k.known && is_known(extent) && k.value > extent) {
      fail(Code::shape, "k is ", k, ", but ", op.describe(0), " has only ", extent,
           " on that axis");
    }
    extent = k.value;
  }
  return {{DType::int64, shape}};
}

Launch bind_positions(const Binder& op) {
  const Sort sort{axis_of(op), op.output_shape()[op.axis("axis", op.rank(0))],
                  op.attributes().flag(op.has(kCount) ? "largest" : "descending")};
  return [sort](const Frame& frame) { kernel::argsort(frame, sort, frame.in(0), frame.out()); };
}

ValueTypes infer_sorted(const Operands& op) {
  const ValueType positions = infer_positions(op).front();
  return {{op.dtype(0), positions.shape}, positions};
}

Terms lower_sorted(const Lowering& op) {
  const Term x = op.input(0);
  const Term positions = op.has(kCount)
                             ? emit("top_positions", {x, op.input(kCount)}, op.attributes())
                             : emit("argsort", {x}, op.attributes());
  return {emit("gather", {x, positions}, op.attributes().only({"axis"})), positions};
}

// ---- cumsum

ValueTypes infer_cumsum(const Operands& op) {
  if (size_of(op.dtype(0)) == 1) {
    fail(Code::dtype, "'x' must be float32, float64, int64 or int32, but is ", op.dtype(0),
         "; cast it first");
  }
  op.axis("axis", op.rank(0));
  return same_type(op);
}

Launch bind_cumsum(const Binder& op) {
  const RunningSum sum{axis_of(op), op.attributes().flag("exclusive"),
                       op.attributes().flag("reverse")};
  return [sum](const Frame& frame) { kernel::cumsum(frame, sum, frame.in(0), frame.out()); };
}

void cumsum_gradient(Backprop& op) {
  Attributes opposite = op.attributes();
  opposite.set("reverse", opposite.flag("reverse") ? 0 : 1);
  op.give(0, emit("cumsum", {op.output_gradient()}, opposite));
}

}  // namespace

void add_sorting(Table& table) {
  using enum AttributeType;
  const std::vector<AttributeSpec> sorting = {{"axis", integer, -1}, {"descending", boolean, 0}};
  const std::vector<AttributeSpec> top = {{"axis", integer, -1}, {"largest", boolean, 1}};
  table.push_back({.name = "argsort",
                   .doc = "The int64 positions that put `x`, of any dtype, in order along `axis`.\n"
                          "Equal elements keep their order, and NaN counts as the largest.",
                   .inputs = {{"x"}},
                   .attributes = sorting,
                   .infer = infer_positions,
                   .bind = bind_positions});
  table.push_back({.name = "sort",
                   .doc = "`x`, of any dtype, in order along `axis`, and the positions that "
                          "`argsort` gives.",
                   .inputs = {{"x"}},
                   .attributes = sorting,
                   .results = "values, indices",
                   .infer = infer_sorted,
                   .lower = lower_sorted});
  table.push_back({.name = "topk",
                   .doc = "The `k` largest, or smallest, elements of `x` along `axis`, and their "
                          "int64 positions.\n"
                          "They are the first `k` of `sort`, so of equal elements the earlier "
                          "comes first. `x` may have any dtype, and `k` may come from a shape.",
                   .inputs = {{"x"}, sizes("k")},
                   .attributes = top,
                   .results = "values, indices",
                   .infer = infer_sorted,
                   .lower = lower_sorted});
  table.push_back({.name = "top_positions",
                   .inputs = {{"x"}, sizes("k")},
                   .attributes = top,
                   .internal = true,
                   .infer = infer_positions,
                   .bind = bind_positions});
}

void add_cumsum(Table& table) {
  using enum AttributeType;
  table.push_back(
      {.name = "cumsum",
       .doc = "The running sums of `x` along `axis`. Also for float64, and for int64 and int32, "
              "which wrap.\n"
              "Floats are summed in float64, and each result is rounded once.",
       .inputs = {{"x"}},
       .attributes = {{"axis", integer},
                      {"exclusive", boolean, 0, "Leaves each element out of its own sum."},
                      {"reverse", boolean, 0, "Sums from the end."}},
       .order = "x, axis, *",
       .infer = infer_cumsum,
       .bind = bind_cumsum,
       .gradient = cumsum_gradient});
}

}  // namespace hr::ops
