// Batch normalization. Training lowers it to `normalize_batch`. Evaluation, and a frozen layer,
// lower it to a scale and a shift for each channel, which fusion can hand to the convolution before
// it.
#include "graph/ops/channels.hpp"
#include "kernels/expression.hpp"
#include "kernels/normalization.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0;

ValueTypes infer_layer(const Operands& op) {
  const Shape x = op.float_shape(kX);
  if (x.rank() < 2 || x.rank() > 5) {
    fail(Code::shape, op.describe(kX), " must be (batch, channels), with up to three more axes");
  }
  if (!is_known(x[1])) fail(Code::shape, "the channels of ", op.describe(kX), " must be fixed");
  require_not_negative(op, "eps");
  require_probability(op.attributes(), "momentum");
  return floats(x);
}

std::vector<ParameterSpec> parameters(const Operands& op) {
  const Shape shape{op.shape(kX)[1]};
  const Initializer zeros = Initializer::named("zeros", shape);
  const Initializer ones = Initializer::named("ones", shape);
  std::vector<ParameterSpec> specs;
  if (op.attributes().flag("affine")) specs = {{"weight", shape, ones}, {"bias", shape, zeros}};
  specs.push_back({"running_mean", shape, zeros, true});
  specs.push_back({"running_var", shape, ones, true});
  return specs;
}

// The primitives take the parameters in this order, after x if they take that.
enum Parameter : uint8_t { kMean, kVariance, kWeight, kBias };

// The outputs of normalize_batch.
constexpr int kY = 0, kSaved = 1, kMeanStep = 2, kVarianceStep = 3;

// A layer that is used again goes on from where its earlier uses have moved the statistics.
Term normalize_batch(const Lowering& op, Term x, const Terms& own) {
  Emitter& emitter = op.emitter();
  const Term mean_step(emitter, emitter.step_of(own[kMean].id()));
  const Term variance_step(emitter, emitter.step_of(own[kVariance].id()));
  const auto moved = [](Term statistic, Term step) { return step ? statistic - step : statistic; };
  const auto total = [](Term step, Term earlier) { return (earlier ? earlier + step : step).id(); };
  const Terms results = emit_all("normalize_batch",
                                 {x, moved(own[kMean], mean_step),
                                  moved(own[kVariance], variance_step), own[kWeight], own[kBias]},
                                 op.attributes().only({"eps", "momentum"}));
  emitter.set_step(own[kMean].id(), total(results[kMeanStep], mean_step));
  emitter.set_step(own[kVariance].id(), total(results[kVarianceStep], variance_step));
  return results[kY];
}

Terms lower(const Lowering& op) {
  const bool affine = op.attributes().flag("affine");
  const Terms own = affine ? Terms{op.input(3), op.input(4), op.input(1), op.input(2)}
                           : Terms{op.input(1), op.input(2), Term(), Term()};
  const bool uses_batch = op.emitter().training() && !op.attributes().flag("frozen");
  return {in_own_layout(op.input(kX), [&](Term x) {
    if (uses_batch) return normalize_batch(op, x, own);
    const Terms folded = emit_all("fold_statistics", own, op.attributes().only({"eps"}));
    return emit("scale_channels", {x, folded[0], folded[1]});
  })};
}

BatchNorm with_parameters(BatchNorm norm, const Frame& frame, int first) {
  norm.running_mean = frame.in(first + kMean);
  norm.running_variance = frame.in(first + kVariance);
  norm.weight = frame.in(first + kWeight);
  norm.bias = frame.in(first + kBias);
  return norm;
}

// ---- Training

ValueTypes infer_batch(const Operands& op) {
  const ValueType statistic = op.type(1 + kMean);
  const int64_t channels = statistic.shape[0];
  const Shape x = op.shape(kX);
  if (x.known() && channels > 0 && x.count() == channels) {
    fail(Code::shape,
         "training needs more than one value in each channel, to find its variance;"
         " if only the last batch is this small, use drop_last");
  }
  return {op.type(kX), {DType::float32, {kSavedMoments, channels}}, statistic, statistic};
}

Launch bind_batch(Binder& op) {
  describe_elements(op, 7);
  op.binding.narrowable = {.inputs = Narrowable::at({kX}), .outputs = Narrowable::at({kY})};
  return [norm = BatchNorm{channel_axis(op), float_attribute(op, "eps"),
                           float_attribute(op, "momentum")},
          activation = unpack_activation(op.attributes())](const Frame& frame) {
    kernel::batch_norm(frame, with_parameters(norm, frame, 1), activation, frame.in(kX),
                       frame.out(kY),
                       {frame.out(kSaved), frame.out(kMeanStep), frame.out(kVarianceStep)});
  };
}

// The gradients of the weight, the bias and, if it is asked for, x.
ValueTypes infer_batch_gradient(const Operands& op) {
  ValueTypes types(2, {DType::float32, {op.shape(1).back()}});
  if (op.attributes().flag("dx")) types.push_back(op.type(kX));
  return types;
}

Launch bind_batch_gradient(Binder& op) {
  const bool dx = op.attributes().flag("dx");
  describe_elements(op, dx ? 9 : 4);
  op.binding.narrowable = {.inputs = Narrowable::at({kX, 2}), .outputs = Narrowable::at({2})};
  return [axis = channel_axis(op), activation = unpack_activation(op.attributes()),
          dx](const Frame& frame) {
    kernel::batch_norm_gradient(frame, axis, activation, frame.in(kX), frame.in(1), frame.in(2),
                                {dx ? frame.out(2) : nullptr, frame.out(0), frame.out(1)});
  };
}

// The step that gives y's gradient, if that is just the gradient of an activation of y.
const Node* activation_gradient_of(const Backprop& op) {
  const Node* step = op.emitter().producer(op.output_gradient().id());
  if (step == nullptr || step->op->name != "activation_gradient") return nullptr;
  const ValueId saved = step->inputs[0];
  const Activation activation = unpack_activation(step->attributes);
  if (!slope_uses_output(activation.kind)) return saved == op.output(kY).id() ? step : nullptr;
  const Node* function = op.emitter().producer(saved);
  if (function == nullptr || !function->op->formula ||
      function->inputs != ValueIds{op.output(kY).id()}) {
    return nullptr;
  }
  const Operation applied =
      function->op->formula({*function, op.emitter().graph().types()}).operation;
  return applied.kind == Operation::Kind::unary && applied.unary == activation.kind ? step
                                                                                    : nullptr;
}

// It takes over such a step. Then nothing else reads y, so the forward pass fuses the two as well.
void batch_gradient(Backprop& op) {
  const Node* const step = activation_gradient_of(op);
  const Term dy = step != nullptr ? Term(op.emitter(), step->inputs[1]) : op.output_gradient();
  const Activation activation =
      step != nullptr ? unpack_activation(step->attributes) : Activation{};
  const Terms gradients =
      emit_all("normalize_batch_gradient", {op.input(kX), op.output(kSaved), dy},
               pack(activation, {{"dx", op.wants(kX)}}));
  op.give(1 + kWeight, gradients[0]);
  op.give(1 + kBias, gradients[1]);
  op.give(kX, gradients.back());
}

// ---- Evaluation

constexpr int kScale = 1, kShift = 2;

Launch bind_fold(const Binder& op) {
  return
      [norm = BatchNorm{{1, op.shape(kMean)[0]}, float_attribute(op, "eps")}](const Frame& frame) {
        kernel::fold_statistics(frame, with_parameters(norm, frame, 0), frame.out(0), frame.out(1));
      };
}

// scale = weight / deviation, and shift = bias - mean * scale.
void fold_gradient(Backprop& op) {
  const Term mean = op.input(kMean);
  const Term dshift = op.output_gradient(1);
  const Term inverse_deviation =
      emit("fold_statistics", {mean, op.input(kVariance), Term(), Term()}, op.attributes());
  op.give(kWeight, (op.output_gradient(0) - mean * dshift) * inverse_deviation);
  op.give(kBias, dshift);
}

Launch bind_scale(Binder& op) {
  describe_elements(op, 2);
  op.binding.narrowable = {.inputs = Narrowable::at({kX}), .outputs = Narrowable::at({0})};
  return [axis = channel_axis(op),
          activation = unpack_activation(op.attributes())](const Frame& frame) {
    kernel::scale_channels(frame, axis, {nullptr, frame.in(kScale), frame.in(kShift), activation},
                           frame.in(kX), frame.out());
  };
}

void scale_gradient(Backprop& op) {
  const Term dy = op.output_gradient();
  Integers others;
  for (int axis = 0; axis < dy.rank(); ++axis) {
    if (axis != channel_index(op.emitter().layout(), dy.rank())) others.push_back(axis);
  }
  op.give(kX, emit("scale_channels", {dy, op.input(kScale), zeros_like(op.input(kShift))}));
  op.give(kScale, emit("sum", {dy * op.input(kX)}, {{"axis", others}}));
  op.give(kShift, emit("sum", {dy}, {{"axis", others}}));
}

}  // namespace

void add_batch_norm(Table& table) {
  using enum AttributeType;
  const AttributeSpec eps{"eps", number, 1e-5};
  const AttributeSpec momentum{"momentum", number, 0.1};
  table.push_back(
      {.name = "batch_norm",
       .doc =
           "`(x - mean) / sqrt(variance + eps) * weight + bias`, for each channel.\n"
           "`x` is (batch, channels), with up to three more axes. Training uses the batch's own "
           "mean "
           "and variance, and moves `<name>.running_mean` and `<name>.running_var` towards them by "
           "`momentum`. Evaluation uses those two. With `affine`, there are also `<name>.weight`, "
           "of ones, and `<name>.bias`, of zeros. See [Batch norm](ops.md#batch-norm).",
       .inputs = {{"x"}},
       .attributes = {eps,
                      momentum,
                      {"affine", boolean, 1},
                      {"frozen", boolean, 0,
                       "Whether training also normalizes by the running statistics, and leaves "
                       "them as they are. The weight and the bias are still trained."}},
       .order = "x, *",
       .additions = {"frozen"},
       .infer = infer_layer,
       .parameters = parameters,
       .lower = lower});
  table.push_back(
      {.name = "normalize_batch",
       .inputs = {{"x"}, {"mean"}, {"variance"}, {"weight", kOptional}, {"bias", kOptional}},
       .attributes = with_activation({eps, momentum}),
       .internal = true,
       .traits = {Trait::ends_in_activation},
       .infer = infer_batch,
       .bind = bind_batch,
       .gradient = batch_gradient});
  table.push_back({.name = "normalize_batch_gradient",
                   .inputs = {{"x"}, {"saved"}, {"dy"}},
                   .attributes = with_activation({{"dx", boolean}}),
                   .internal = true,
                   .infer = infer_batch_gradient,
                   .bind = bind_batch_gradient});
  table.push_back({.name = "fold_statistics",
                   .inputs = {{"mean"}, {"variance"}, {"weight", kOptional}, {"bias", kOptional}},
                   .attributes = {eps},
                   .internal = true,
                   .infer = [](const Operands& op) { return ValueTypes(2, op.type(kMean)); },
                   .bind = bind_fold,
                   .gradient = fold_gradient});
  table.push_back({.name = "scale_channels",
                   .inputs = {{"x"}, {"scale"}, {"shift"}},
                   .attributes = with_activation({}),
                   .internal = true,
                   .traits = {Trait::ends_in_activation, Trait::scales_channels},
                   .infer = same_floats,
                   .bind = bind_scale,
                   .gradient = scale_gradient});
}

}  // namespace hr::ops
