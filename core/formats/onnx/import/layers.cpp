// Products.
#include <numeric>

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {
namespace {

// ---- Products

// x times the transpose of `weight`, as the layer that a user would have written if there is one.
Term linear(Term x, Term weight, Term bias) {
  const bool is_dense = builder_of(weight).is_parameter(weight.id()) && weight.rank() == 2 &&
                        x.rank() > 0 && x.shape().back() == weight.shape()[1] &&
                        weight.shape()[0] > 0;
  if (!is_dense) return emit("linear", {x, weight, bias});
  return emit_layer("dense", {x}, {{"units", weight.shape()[0]}, {"bias", static_cast<bool>(bias)}},
                    bias ? Terms{weight, bias} : Terms{weight})[0];
}

Terms einsum(const NodeImport& node) {
  return {
      emit("einsum", node.all_inputs(), {{"equation", std::string(node.at("equation").text())}})};
}

Term swap_last_axes(Term x) {
  if (x.rank() < 2) return x;
  Integers axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.back(), axes[axes.size() - 2]);
  return transpose(x, axes);
}

Terms gemm(const NodeImport& node) {
  const Term x = node.flag("transA") ? swap_last_axes(node.input(0)) : node.input(0);
  const Term weight = node.flag("transB") ? node.weight(1) : swap_last_axes(node.weight(1));
  const double alpha = node.number("alpha", 1);
  const double beta = node.number("beta", 1);
  if (!node.optional_input(2) || beta == 0) return {linear(x, weight, {}) * alpha};
  const Shape c = node.input(2).shape();
  const int64_t units = weight.shape()[0];
  if (alpha == 1 && beta == 1 && is_known(units)) {
    if (c == Shape{units}) return {linear(x, weight, node.weight(2))};
    if (c == Shape{1, units}) return {linear(x, weight, squeeze(node.weight(2), 0))};
  }
  return {linear(x, weight, {}) * alpha + node.input(2) * beta};
}

Terms matmul(const NodeImport& node) { return {emit("matmul", {node.input(0), node.weight(1)})}; }

}  // namespace

void add_layer_rules(Rules& rules) {
  rules.insert(rules.end(), {{"Gemm", {"alpha", "beta", "transA", "transB"}, gemm},
                             {"MatMul", {}, matmul},
                             {"Einsum", {"equation"}, einsum}});
}

}  // namespace hr::onnx
