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

using Reducer = std::function<Term(const Reduction& reduce, Term x)>;

Rule reduction(std::string_view onnx_op, Reducer function) {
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

// ONNX keeps the dtype, where Headrace's totals of integers are int64.
Term sum(const Reduction& reduce, Term x) { return cast(reduce("sum", x), x.dtype()); }
Term product(const Reduction& reduce, Term x) { return cast(reduce("prod", x), x.dtype()); }

// `of_nothing` is the result where an axis is empty. Integers saturate it.
Term extreme(const Reduction& reduce, Term x, std::string_view op, double of_nothing) {
  const auto is_empty = [&](int64_t axis) { return x.shape()[static_cast<int>(axis)] == 0; };
  if (std::ranges::none_of(reduce.axes, is_empty)) return reduce(op, x);
  return sum(reduce, x) + (x.dtype() == DType::boolean ? std::max(of_nothing, 0.0) : of_nothing);
}

Term largest(const Reduction& reduce, Term x) { return extreme(reduce, x, "max", -HUGE_VAL); }
Term smallest(const Reduction& reduce, Term x) { return extreme(reduce, x, "min", HUGE_VAL); }

// It is rounded toward zero.
Term integer_mean(const Reduction& reduce, Term x) {
  Term count = x.integers({1});
  for (const int64_t axis : reduce.axes) count = count * extent(x, static_cast<int>(axis));
  return cast(reduce("sum", x) / squeeze(count, 0), x.dtype());
}

// A pool reads images in the back end's own layout, which saves a transpose.
Term mean(const Reduction& reduce, Term x) {
  if (is_integer(x.dtype())) return integer_mean(reduce, x);
  if (reduce.axes != Integers{2, 3} || x.rank() != 4) return reduce("mean", x);
  const Term means = emit("global_avg_pool", {x});
  return reduce.keepdims ? emit("reshape", {means}, {{"shape", Integers{0, 0, 1, 1}}}) : means;
}

Term sum_of_squares(const Reduction& reduce, Term x) { return sum(reduce, x * x); }

Term sum_of_magnitudes(const Reduction& reduce, Term x) {
  if (x.dtype() == DType::uint8) return sum(reduce, x);
  return sum(reduce, is_integer(x.dtype()) ? arithmetic("maximum", x, -x) : emit("abs", {x}));
}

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

Rule position_of_extreme(std::string_view onnx_op, std::string_view op) {
  const auto convert = [op](const NodeImport& node) -> Terms {
    const Term x = node.input(0);
    const int axis = node.axis(0, x.rank());
    const Attributes settings{{"axis", axis}, {"keepdims", node.flag("keepdims", true)}};
    if (!node.flag("select_last_index")) return {emit(op, {x}, settings)};
    return {squeeze(extent(x, axis), 0) - 1 - emit(op, {flip(x, axis)}, settings)};
  };
  return {onnx_op, {"axis", "keepdims", "select_last_index"}, convert};
}

}  // namespace

void add_reduction_rules(Rules& rules) {
  using Reduce = const Reduction&;
  rules.insert(
      rules.end(),
      {reduction("ReduceSum", sum), reduction("ReduceProd", product), reduction("ReduceMean", mean),
       reduction("ReduceMax", largest), reduction("ReduceMin", smallest),
       reduction("ReduceSumSquare", sum_of_squares), reduction("ReduceLogSumExp", log_sum_exp),
       reduction("ReduceLogSum",
                 [](Reduce reduce, Term x) { return emit("log", {reduce("sum", x)}); }),
       reduction("ReduceL1", sum_of_magnitudes), reduction("ReduceL2", euclidean_norm),
       position_of_extreme("ArgMax", "argmax"), position_of_extreme("ArgMin", "argmin")});
}

}  // namespace hr::onnx
