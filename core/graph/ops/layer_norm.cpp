// Layer and RMS normalization over the last axis.
#include <cfloat>

#include "graph/ops/channels.hpp"
#include "kernels/normalization.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kWeight = 1, kBias = 2, kOutputGradient = 3;

ValueTypes infer_layer(const Operands& op) {
  const Shape x = op.float_shape(kX, 1);
  require_not_negative(op, "eps");
  if (op.attributes().flag("elementwise_affine") && !is_known(x.back())) {
    fail(Code::shape, "the last extent of ", op.describe(kX), " must be fixed");
  }
  return floats(x);
}

std::vector<ParameterSpec> parameters(const Operands& op) {
  if (!op.attributes().flag("elementwise_affine")) return {};
  const Shape shape{op.shape(kX).back()};
  std::vector<ParameterSpec> specs = {{"weight", shape, Initializer::named("ones", shape)}};
  if (op.attributes().has("bias") && op.attributes().flag("bias")) {
    specs.push_back({"bias", shape, Initializer::named("zeros", shape)});
  }
  return specs;
}

Terms lower(const Lowering& op) {
  return {emit("standardize", {op.input(kX), op.input(kWeight), op.input(kBias)},
               {{"eps", op.attributes().number("eps")}})};
}

LayerNorm sizes_of(const Binder& op) {
  const Shape x = op.shape(kX);
  return {.rows = x.axes(0, x.rank() - 1).count(),
          .width = x.back(),
          .eps = float_attribute(op, "eps")};
}

LayerNorm with_operands(LayerNorm norm, const Frame& frame) {
  norm.x = frame.in(kX);
  norm.weight = frame.in(kWeight);
  norm.bias = frame.in(kBias);
  return norm;
}

Launch bind_forward(const Binder& op) {
  return [sizes = sizes_of(op)](const Frame& frame) {
    kernel::layer_norm(frame, with_operands(sizes, frame), frame.out());
  };
}

// The gradient of x and, if they are asked for, the terms of the weight's.
ValueTypes infer_backward(const Operands& op) {
  ValueTypes types = same_floats(op);
  if (op.attributes().flag("weight_terms")) types.push_back(op.type(kX));
  return types;
}

Launch bind_backward(const Binder& op) {
  return [sizes = sizes_of(op), terms = op.attributes().flag("weight_terms")](const Frame& frame) {
    kernel::layer_norm_gradient(frame, with_operands(sizes, frame), frame.in(kOutputGradient),
                                frame.out(0), terms ? frame.out(1) : nullptr);
  };
}

void gradient(Backprop& op) {
  const Term dy = op.output_gradient();
  const Terms results =
      emit_all("standardize_gradient", {op.input(kX), op.input(kWeight), Term(), dy},
               {{"eps", op.attributes().number("eps")}, {"weight_terms", op.wants(kWeight)}});
  op.give(kX, results[0]);
  if (op.wants(kWeight)) op.give(kWeight, sum_to(results[1], op.input(kWeight)));
  if (op.wants(kBias)) op.give(kBias, sum_to(dy, op.input(kBias)));
}

Terms lower_rms(const Lowering& op) {
  const Term x = op.input(kX);
  const Term mean = emit("mean", {x * x}, {{"axis", -1}, {"keepdims", true}});
  const Term y = x / emit("sqrt", {mean + op.attributes().number("eps")});
  return {op.has(kWeight) ? y * op.input(kWeight) : y};
}

Launch bind_rms(const Binder& op) {
  return [sizes = sizes_of(op), affine = op.has(kWeight)](const Frame& frame) {
    LayerNorm norm = sizes;
    norm.x = frame.in(kX);
    if (affine) norm.weight = frame.in(kWeight);
    kernel::rms_norm(frame, norm, frame.out());
  };
}

}  // namespace

void add_layer_norm(Table& table) {
  using enum AttributeType;
  const AttributeSpec eps{"eps", number, 1e-5};
  table.push_back({.name = "layer_norm",
                   .doc =
                       "`(x - mean) / sqrt(variance + eps) * weight + bias`, over the last axis.\n"
                       "With `elementwise_affine` it creates `<name>.weight`, of ones, and if "
                       "`bias` is set too `<name>.bias`, of zeros.",
                   .inputs = {{"x"}},
                   .attributes = {eps, {"elementwise_affine", boolean, 1}, {"bias", boolean, 1}},
                   .order = "x, *",
                   .infer = infer_layer,
                   .parameters = parameters,
                   .lower = lower});
  table.push_back(
      {.name = "rms_norm",
       .doc = "`x / sqrt(mean(x * x) + eps) * weight`, over the last axis.\n"
              "With `elementwise_affine` it creates `<name>.weight`, of ones.",
       .inputs = {{"x"}},
       .attributes = {{"eps", number, double{FLT_EPSILON}}, {"elementwise_affine", boolean, 1}},
       .order = "x, *",
       .infer = infer_layer,
       .parameters = parameters,
       .lower = lower_rms,
       .bind = bind_rms,
       .kernel = &kernel::rms_norm});
  table.push_back({.name = "standardize",
                   .inputs = {{"x"}, {"weight", kOptional}, {"bias", kOptional}},
                   .attributes = {eps},
                   .internal = true,
                   .infer = same_floats,
                   .bind = bind_forward,
                   .gradient = gradient});
  table.push_back({.name = "standardize_gradient",
                   .inputs = {{"x"}, {"weight", kOptional}, {"bias", kOptional}, {"dy"}},
                   .attributes = {eps, {"weight_terms", boolean}},
                   .internal = true,
                   .infer = infer_backward,
                   .bind = bind_backward});
}

}  // namespace hr::ops
