#include <cfloat>
#include <cmath>
#include <numeric>

#include "formats/onnx/import/rule.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

struct Reduction {
  Integers axes;
  bool keepdims;

  Term operator()(std::string_view op, Term x) const {
    return emit(op, {x}, {{"axis", axes}, {"keepdims", keepdims}});
  }
};

using Function = std::function<Term(const Reduction& reduce, Term x)>;

Rule reduction(std::string_view onnx_op, Function function) {
  const auto convert = [function = std::move(function)](const NodeImport& node) -> Terms {
    const Term x = node.input(0);
    Integers axes = node.setting("axes", 1).value_or(Integers{});
    if (axes.empty() && !node.flag("noop_with_empty_axes")) {
      axes.resize(x.rank());
      std::iota(axes.begin(), axes.end(), 0);
    }
    for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
    std::ranges::sort(axes);
    return {function({axes, node.flag("keepdims", true)}, x)};
  };
  return {onnx_op, {"axes", "keepdims", "noop_with_empty_axes"}, convert};
}

// Headrace reduces only floats, but the few integers of a shape can be combined one by one.
Function total(std::string_view op, std::string_view step, double start) {
  return [=](const Reduction& reduce, Term x) {
    if (!x.symbols() || reduce.axes.size() != 1) return reduce(op, x);
    Term result = unsqueeze(x.scalar(start), 0);
    for (int64_t index = 0; index < x.shape()[0]; ++index) {
      result = arithmetic(step, slice(x, 0, index, index + 1), result);
    }
    return reduce.keepdims ? result : squeeze(result, 0);
  };
}

// `of_nothing` is the result where an axis is empty.
Term extreme(const Reduction& reduce, Term x, std::string_view op, double of_nothing) {
  if (size_of(x.dtype()) == 1) {
    const double limit = x.dtype() == DType::boolean ? std::max(of_nothing, 0.0) : of_nothing;
    return cast(extreme(reduce, cast(x, DType::float32), op, limit), x.dtype());
  }
  const auto is_empty = [&](int64_t axis) { return x.shape()[static_cast<int>(axis)] == 0; };
  return std::ranges::any_of(reduce.axes, is_empty) ? reduce("sum", x) + of_nothing : reduce(op, x);
}

Term largest(const Reduction& reduce, Term x) { return extreme(reduce, x, "max", -HUGE_VAL); }
Term smallest(const Reduction& reduce, Term x) { return extreme(reduce, x, "min", HUGE_VAL); }

// A pool reads images in the back end's own layout, which saves a transpose.
Term mean(const Reduction& reduce, Term x) {
  if (reduce.axes != Integers{2, 3} || x.rank() != 4) return reduce("mean", x);
  const Term means = emit("global_avg_pool", {x});
  return reduce.keepdims ? emit("reshape", {means}, {{"shape", Integers{0, 0, 1, 1}}}) : means;
}

Term sum_of_squares(const Reduction& reduce, Term x) { return reduce("sum", x * x); }

// relu changes no sum of squares, but gives a norm of 0 the gradient 0, as PyTorch does.
Term euclidean_norm(const Reduction& reduce, Term x) {
  return emit("sqrt", {emit("relu", {sum_of_squares(reduce, x)})});
}

Term log_sum_exp(const Reduction& reduce, Term x) {
  const Term highest = largest({reduce.axes, true}, x);
  const Term shift =
      emit("detach", {emit("clip", {highest, x.scalar(-FLT_MAX), x.scalar(FLT_MAX)})});
  return emit("log", {reduce("sum", emit("exp", {x - shift}))}) + reduce("sum", shift);
}

Rule position_of_extreme(std::string_view onnx_op, bool largest) {
  const auto convert = [largest](const NodeImport& node) -> Terms {
    Term x = node.input(0);
    const int axis = node.axis(0, x.rank());
    const Attributes settings{{"axis", axis}, {"keepdims", node.flag("keepdims", true)}};
    if (x.dtype() == DType::uint8) x = cast(x, DType::float32);
    if (!largest) x = -x;
    if (!node.flag("select_last_index")) return {emit("argmax", {x}, settings)};
    return {squeeze(extent(x, axis), 0) - 1 - emit("argmax", {flip(x, axis)}, settings)};
  };
  return {onnx_op, {"axis", "keepdims", "select_last_index"}, convert};
}

}  // namespace

void add_reduction_rules(Rules& rules) {
  using Reduce = const Reduction&;
  rules.insert(
      rules.end(),
      {reduction("ReduceSum", total("sum", "add", 0)),
       reduction("ReduceProd", total("prod", "mul", 1)), reduction("ReduceMean", mean),
       reduction("ReduceMax", largest), reduction("ReduceMin", smallest),
       reduction("ReduceSumSquare", sum_of_squares), reduction("ReduceLogSumExp", log_sum_exp),
       reduction("ReduceLogSum",
                 [](Reduce reduce, Term x) { return emit("log", {reduce("sum", x)}); }),
       reduction("ReduceL1", [](Reduce reduce, Term x) { return reduce("sum", emit("abs", {x})); }),
       reduction("ReduceL2", euclidean_norm), position_of_extreme("ArgMax", true),
       position_of_extreme("ArgMin", false)});
}

}  // namespace hr::onnx
