#include <bitset>

#include "base/sizes.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/strides.hpp"
#include "kernels/integer_reductions.hpp"

namespace hr::ops {
namespace {

using AxisSet = std::bitset<kMaxRank>;

AxisSet reduced_axes(const Attributes& attributes, int rank) {
  if (!attributes.has("axis")) return {(1U << rank) - 1};
  AxisSet axes;
  for (const int64_t given : attributes.integers("axis")) {
    const int axis = normalize_axis(given, rank);
    if (axes[axis]) fail(Code::shape, "axis ", axis, " is named twice");
    axes[axis] = true;
  }
  return axes;
}

Shape reduced_shape(const Shape& shape, AxisSet axes, bool keepdims) {
  Shape result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!axes[axis] || keepdims) result.push_back(axes[axis] ? 1 : shape[axis]);
  }
  return result;
}

// How many elements go into each result.
int64_t reduced_count(const Shape& shape, AxisSet axes) {
  return reduced_shape(shape, ~axes, false).count();
}

void require_elements(const Operands& op, AxisSet axes) {
  for (int axis = 0; axis < op.rank(0); ++axis) {
    if (axes[axis] && op.shape(0)[axis] == 0) {
      fail(Code::shape, "axis ", axis, " of ", op.describe(0), " is empty");
    }
  }
}

// Of input 0, which may have any dtype but float64.
Shape reducible_shape(const Operands& op) {
  return op.dtype(0) == DType::float64 ? op.float_shape(0) : op.shape(0);
}

DType reduced_dtype(Reduction kind, DType dtype) {
  const bool accumulates = kind == Reduction::sum || kind == Reduction::product;
  return accumulates && dtype != DType::float32 ? DType::int64 : dtype;
}

// A named extent stays recognisable beside numbers that change nothing.
Symbol evaluate_reduction(Reduction kind, const Operands& op, int64_t index) {
  const Symbols symbols = op.symbols(0);
  if (reduced_axes(op.attributes(), op.rank(0)).none()) return symbols[index];
  const Symbol start{integer_reduction_start(kind), true};
  Symbol total = start;
  for (const Symbol symbol : symbols) {
    if (total.known && symbol.known) {
      total.value = integer_reduction_step(kind, total.value, symbol.value);
    } else if (symbol != start) {
      total = total == start ? symbol : Symbol{};
    }
  }
  return total;
}

// One pass for each run of neighbouring axes, with the results in between in scratch memory.
Launch bind_passes(Binder& op, Reduction kind, Shape shape, AxisSet axes, float scale = 1) {
  std::vector<Axis> passes;
  for (int first = 0, last = 0; first < shape.rank(); first = last + 1) {
    last = first;
    while (last < shape.rank() && (axes[last] || shape[last] == 1)) ++last;
    const Axis axis = around(shape, first, last);
    if (axis.extent == 1) continue;
    passes.push_back(axis);
    for (int reduced = first; reduced < last; ++reduced) shape[reduced] = 1;
  }
  if (passes.empty() && reduced_dtype(kind, op.dtype(0)) == op.dtype(0)) return bind_alias(op);
  if (passes.empty()) passes.push_back({shape.count(), 1, 1});
  op.binding.narrowable.inputs.set(0);
  return [passes, kind, scale](const Frame& frame) {
    Input x = frame.in(0);
    for (const Axis& pass : passes) {
      const bool last = &pass == &passes.back();
      Output y = frame.out();
      if (!last) {
        const int64_t bytes = pass.outer * pass.inner * size_of(y.dtype);
        y = {frame.scratch(divide_up(bytes, int64_t{sizeof(float)})), y.dtype};
      }
      kernel::reduce(frame, kind, pass, x, y, last ? scale : 1);
      x = y;
    }
  };
}

// A result of the node, or its gradient, repeated along the reduced axes.
Term spread(const Backprop& op, Term result) {
  return emit("spread", {result, op.input(0)}, op.attributes());
}

Launch bind_spread(Binder& op) {
  const Shape full = op.output_shape();
  const Shape shape = reduced_shape(full, reduced_axes(op.attributes(), full.rank()), true);
  op.binding.views = {{broadcast_strides(shape, contiguous_strides(shape), full)}};
  return {};
}

// A mean's gradient, divided by the number of elements that went into it.
Formula share_formula(const Operands& op) {
  const int64_t count = reduced_count(op.shape(1), reduced_axes(op.attributes(), op.rank(1)));
  return {Operation::of({Unary::scale, 1 / static_cast<float>(count)})};
}

// Tied elements share the gradient equally.
void extreme_gradient(Backprop& op) {
  const Term chosen = emit("equal_mask", {op.input(0), spread(op, op.output())});
  const Term share = op.output_gradient() / emit("sum", {chosen}, op.attributes());
  op.give(0, keep_where(chosen, spread(op, share)));
}

// The product of the other elements. With zeros replaced by ones, that is a quotient.
void product_gradient(Backprop& op) {
  const Term x = op.input(0);
  const Term is_zero = emit("equal_mask", {x, x.scalar(0)});
  const Term factors = x + is_zero;
  const Term product = emit("prod", {factors}, op.attributes());
  const Term zeros = spread(op, emit("sum", {is_zero}, op.attributes()));
  const Term no_other_zero = emit("equal_mask", {zeros, is_zero});
  op.give(0, keep_where(no_other_zero, spread(op, op.output_gradient() * product) / factors));
}

std::vector<AttributeSpec> reduction_attributes() {
  return {
      optional_attribute("axis", AttributeType::integers, "One axis or several. By default, all."),
      {"keepdims", AttributeType::boolean, 0, "Keeps the reduced axes, with an extent of 1."}};
}

Op reduction_op(std::string_view name, Reduction kind, std::string_view doc, bool mean = false) {
  Op op{.name = name, .doc = doc, .inputs = {{"x"}}, .attributes = reduction_attributes()};
  if (mean) op.traits = {Trait::works_along_axis};
  op.infer = [kind, mean](const Operands& op) -> ValueTypes {
    const Shape shape = mean ? op.float_shape(0) : reducible_shape(op);
    const AxisSet axes = reduced_axes(op.attributes(), shape.rank());
    if (kind == Reduction::max || kind == Reduction::min) require_elements(op, axes);
    return {{reduced_dtype(kind, op.dtype(0)),
             reduced_shape(shape, axes, op.attributes().flag("keepdims"))}};
  };
  op.evaluate = [kind](const Operands& op, int64_t index) {
    return evaluate_reduction(kind, op, index);
  };
  op.bind = [kind, mean](Binder& op) {
    const AxisSet axes = reduced_axes(op.attributes(), op.rank(0));
    const float scale = mean ? 1 / static_cast<float>(reduced_count(op.shape(0), axes)) : 1;
    return bind_passes(op, kind, op.shape(0), axes, scale);
  };
  op.gradient = [kind, mean](Backprop& op) {
    if (kind == Reduction::product) return product_gradient(op);
    if (kind != Reduction::sum) return extreme_gradient(op);
    const Term dy = op.output_gradient();
    op.give(0, spread(op, mean ? emit("share_of_mean", {dy, op.input(0)}, op.attributes()) : dy));
  };
  return op;
}

// `any` is whether the sum of some truths is not 0, and `all` the same of their product.
Op truth_op(std::string_view name, std::string_view total, std::string_view doc) {
  return {.name = name,
          .doc = doc,
          .inputs = {{"x"}},
          .attributes = reduction_attributes(),
          .infer = [](const Operands& op) -> ValueTypes {
            const AxisSet axes = reduced_axes(op.attributes(), op.rank(0));
            return {{DType::boolean,
                     reduced_shape(op.shape(0), axes, op.attributes().flag("keepdims"))}};
          },
          .lower = [total](const Lowering& op) -> Terms {
            const Term truths = cast(op.input(0), DType::boolean);
            return {cast(emit(total, {truths}, op.attributes()), DType::boolean)};
          }};
}

Launch bind_sum_to(Binder& op) {
  const Shape from = op.shape(0);
  const Shape to = op.shape(1);
  const int added = from.rank() - to.rank();
  AxisSet axes;
  for (int axis = 0; axis < from.rank(); ++axis) axes[axis] = axis < added || to[axis - added] == 1;
  return bind_passes(op, Reduction::sum, from, axes);
}

ValueTypes infer_argmax(const Operands& op) {
  if (op.rank(0) == 0) fail(Code::shape, op.describe(0), " needs at least 1 axis");
  const AxisSet axes(1U << op.axis("axis", reducible_shape(op).rank()));
  require_elements(op, axes);
  return {{DType::int64, reduced_shape(op.shape(0), axes, op.attributes().flag("keepdims"))}};
}

Launch bind_argmax(const Binder& op) {
  const int index = op.axis("axis", op.rank(0));
  return [axis = around(op.shape(0), index, index + 1)](const Frame& frame) {
    kernel::argmax(frame, axis, frame.in(0), frame.out());
  };
}

// Inverting the bits of integers reverses their order, and unlike negation cannot overflow.
Terms lower_argmin(const Lowering& op) {
  const Term reversed = emit(op.dtype(0) == DType::float32 ? "neg" : "bitwise_not", {op.input(0)});
  return {emit("argmax", {reversed}, op.attributes())};
}

}  // namespace

Term sum_to(Term gradient, Term like) {
  if (always_equal(gradient.shape(), like.shape())) return gradient;
  return cast(emit("sum_to", {cast(gradient, DType::float32), like}), gradient.dtype());
}

void add_reductions(Table& table) {
  using enum AttributeType;
  table.push_back(reduction_op("sum", Reduction::sum,
                               "The sum of the elements.\n"
                               "Integers and bools give int64, which wraps."));
  table.push_back(reduction_op("mean", Reduction::sum, "The mean of the elements.", true));
  table.push_back(reduction_op("prod", Reduction::product,
                               "The product of the elements.\n"
                               "Integers and bools give int64, which wraps."));
  table.push_back(reduction_op("max", Reduction::max,
                               "The largest element. Ties share the gradient.\n"
                               "Also for integers and bools."));
  table.push_back(reduction_op("min", Reduction::min,
                               "The smallest element. Ties share the gradient.\n"
                               "Also for integers and bools."));
  table.push_back(
      {.name = "argmax",
       .doc = "The int64 position of the first largest element along `axis`. NaN is the largest.\n"
              "Also for integers and bools.",
       .inputs = {{"x"}},
       .attributes = {{"axis", integer, -1}, {"keepdims", boolean, 0}},
       .infer = infer_argmax,
       .bind = bind_argmax});
  table.push_back(
      {.name = "argmin",
       .doc =
           "The int64 position of the first smallest element along `axis`. NaN is the smallest.\n"
           "Also for integers and bools.",
       .inputs = {{"x"}},
       .attributes = {{"axis", integer, -1}, {"keepdims", boolean, 0}},
       .infer = infer_argmax,
       .lower = lower_argmin});
  table.push_back(
      truth_op("any", "sum", "Whether any element is not 0, as bool. `x` may have any dtype."));
  table.push_back(
      truth_op("all", "prod", "Whether no element is 0, as bool. `x` may have any dtype."));
  table.push_back({.name = "sum_to",
                   .inputs = {{"x"}, {"like", kShapeOnly}},
                   .internal = true,
                   .infer = shaped_like_second,
                   .bind = bind_sum_to});
  table.push_back({.name = "spread",
                   .inputs = {{"result"}, {"x", kShapeOnly}},
                   .attributes = reduction_attributes(),
                   .internal = true,
                   .infer = shaped_like_second,
                   .bind = bind_spread});
  table.push_back({.name = "share_of_mean",
                   .inputs = {{"dy"}, {"x", kShapeOnly}},
                   .attributes = reduction_attributes(),
                   .internal = true,
                   .infer = same_floats,
                   .formula = share_formula});
}

}  // namespace hr::ops
