// A transposed convolution is the input gradient of a convolution with the same weight and the same
// geometry, plus an epilogue. So its own gradients are that convolution's other two passes. The
// attributes name x and y as that convolution does: its x is the result here.
#include "kernels/transposed_convolution.hpp"

#include <numeric>

#include "graph/layouts.hpp"
#include "graph/ops/channels.hpp"
#include "graph/ops/convolution.hpp"
#include "graph/ops/volumes.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kWeight = 1, kBias = 2;

Shape kernel_of(const Shape& weight) { return weight.axes(2, weight.rank()); }

// `plain` comes from with_plain_padding.
Images result_of(const Attributes& plain, Images x, const Shape& weight) {
  x.sides = transposed_sides(plain, x.sides, kernel_of(weight));
  x.channels = checked_multiply(weight[1], plain.integer("groups"));
  convolved_types(plain, x, weight);  // Refuses an algorithm that does not apply.
  return x;
}

ValueTypes infer_public(const Operands& op, const Shape& weight) {
  const Attributes plain = with_plain_padding(op.attributes(), kernel_of(weight));
  const Images y = result_of(plain, {op.shape(kX), Layout::channels_first}, weight);
  return floats(y.shape(Layout::channels_first));
}

Shape layer_weight(const Operands& op, int axes) {
  const Attributes& attributes = op.attributes();
  const int64_t channels = layer_channels(op, axes);
  return Shape{channels, attributes.integer("out_channels") / attributes.integer("groups")}
      .followed_by(per_axis(attributes, "kernel_size", axes));
}

ValueTypes infer_function(const Operands& op) {
  const Shape weight = function_weight(op);
  require_groups(op.attributes(), weight[0], "input");
  const int64_t filters = checked_multiply(weight[1], op.attributes().integer("groups"));
  require_groups(op.attributes(), filters, "output");
  require_channels(op, weight[0], filters);
  return infer_public(op, weight);
}

Terms lower(const Lowering& op) {
  const Attributes plain = with_plain_padding(op.attributes(), kernel_of(op.shape(kWeight)));
  const bool volumes = op.rank(kX) == 5;
  const Term bias = op.input(kBias);
  const auto convolve = [&](Term x, Term weight, const Attributes& geometry) {
    return from_own_layout(emit("transposed_convolution",
                                {to_own_layout(x), weight, volumes ? Term() : bias},
                                pass_settings(op.emitter(), geometry)));
  };
  if (!volumes) return {activated(op, convolve(op.input(kX), op.input(kWeight), plain))};
  const Term y = convolve_volumes_transposed(op.input(kX), op.input(kWeight), plain, convolve);
  return {
      activated(op, bias ? y + emit("reshape", {bias}, {{"shape", Integers{-1, 1, 1, 1}}}) : y)};
}

// ---- The primitive

// Its weights may be stored in 16 bits, but its kernels read only float32.
std::optional<WeightUse> weight_use(const Operands& /*op*/, int input) {
  if (input != kWeight) return std::nullopt;
  return WeightUse{.takes_int8 = false, .takes_others = false};
}

ValueTypes infer_primitive(const Operands& op) {
  const Attributes& attributes = op.attributes();
  const Images x(op.shape(kX), layout_attribute(attributes, "y_channels_last"));
  return floats(result_of(attributes, x, op.shape(kWeight))
                    .shape(layout_attribute(attributes, "x_channels_last")));
}

Launch bind_primitive(Binder& op) {
  return [conv = bind_pass(op, ConvolutionPass::input_gradient, op.output_shape()),
          activation = unpack_activation(op.attributes())](const Frame& frame) {
    kernel::convolve_transposed(frame, in_frame(conv, frame), frame.in(kX), frame.in(kWeight),
                                epilogue_in(frame, activation), frame.out());
  };
}

// Fusion, which alone sets more of the epilogue than the bias, comes later.
void gradient(Backprop& op) {
  const Term dy = op.output_gradient();
  const Term weight = op.input(kWeight);
  if (op.wants(kWeight)) {
    op.give(kWeight,
            emit("convolution_weight_gradient", {dy, weight, op.input(kX)}, op.attributes()));
  }
  if (op.wants(kBias)) {
    Integers others(dy.rank());
    std::iota(others.begin(), others.end(), 0);
    std::erase(others, channel_index(op.emitter().layout(), dy.rank()));
    op.give(kBias, emit("sum", {dy}, {{"axis", others}}));
  }
  if (op.wants(kX)) op.give(kX, emit("convolution", {dy, weight}, op.attributes()));
}

// As with_geometry, in the words for a window that moves over the result.
std::vector<AttributeSpec> with_transposed_geometry(std::vector<AttributeSpec> before,
                                                    std::vector<AttributeSpec> after) {
  after.insert(after.begin(),
               {"output_padding", AttributeType::integers_per_axis, Integers{0},
                "Lengthens each side of the result at its end. It must be less than the stride or "
                "the dilation."});
  std::vector<AttributeSpec> all = with_geometry(std::move(before), after);
  std::ranges::find(all, "stride", &AttributeSpec::name)->doc =
      "How far apart neighbouring inputs land in the result.";
  std::ranges::find(all, "padding", &AttributeSpec::name)->doc =
      "What is taken off each side of the result: one number, one for each axis, or a (before, "
      "after) pair for each axis. \"valid\" takes nothing, and \"same\" leaves `side * stride` "
      "outputs. Of an odd amount the extra comes off the end, or off the start with "
      "\"same_lower\". In 1D, \"causal\" takes it all off the end.";
  return all;
}

Op layer_op(std::string_view name, int axes, std::string_view doc) {
  using enum AttributeType;
  return {.name = name,
          .doc = doc,
          .inputs = {{"x"}},
          .attributes = with_transposed_geometry(
              {{"out_channels", integer}, {"kernel_size", integers_per_axis}},
              {{"bias", boolean, 1}, activation_attribute()}),
          .order =
              "x, out_channels, kernel_size, stride, padding, output_padding, groups, bias, "
              "dilation, *, activation",
          .infer = [axes](const Operands& op) { return infer_public(op, layer_weight(op, axes)); },
          .parameters =
              [axes](const Operands& op) { return weight_and_bias(op, layer_weight(op, axes)); },
          .lower = lower};
}

}  // namespace

void add_transposed_convolution(Table& table) {
  table.push_back(layer_op("conv_transpose1d", 1,
                           "`conv_transpose2d` for `x` of shape (batch, channels, length)."));
  table.push_back(layer_op(
      "conv_transpose2d", 2,
      "A transposed convolutional layer, which upsamples (batch, channels, height, width) by "
      "`stride`.\n"
      "It creates `<name>.weight`, of shape (channels, out_channels / groups, kernel height, "
      "kernel width), and with `bias` also `<name>.bias`. See [Transposed "
      "convolution](ops.md#transposed-convolution)."));
  table.push_back(
      layer_op("conv_transpose3d", 3,
               "`conv_transpose2d` for `x` of shape (batch, channels, depth, height, width)."));
  table.push_back(
      {.name = "convolve_transposed",
       .doc = "`conv_transpose1d`, `conv_transpose2d` or `conv_transpose3d`, by the rank of `x`, "
              "with a weight and a bias of your own.",
       .inputs = {{"x"}, {"weight"}, {"bias", kOptional}},
       .attributes = with_transposed_geometry({}, {}),
       .order = "x, weight, bias, stride, padding, output_padding, groups, dilation, *",
       .infer = infer_function,
       .lower = lower});
  table.push_back({.name = "transposed_convolution",
                   .inputs = forward_inputs({.name = "x", .layout_flag = "y_channels_last"}),
                   .attributes = pass_attributes(),
                   .internal = true,
                   .traits = {Trait::ends_in_activation},
                   .layout_flag = "x_channels_last",
                   .infer = infer_primitive,
                   .bind = bind_primitive,
                   .weight_use = weight_use,
                   .gradient = gradient});
}

}  // namespace hr::ops
