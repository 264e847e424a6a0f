// Convolutions in 1D and 2D. All of them lower to `convolution`, in the back end's own layout.
// Fusion may give it an epilogue, and on the CPU operands in the other layout.
#include "graph/layouts.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/windows.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kWeight = 1, kBias = 2, kScale = 3, kShift = 4, kResidual = 5;

// The tile that `algorithm` names, or 0.
int named_tile(const Attributes& attributes) {
  const std::string& name = attributes.text("algorithm");
  return name.starts_with("winograd_") ? name.back() - '0' : 0;
}

std::string algorithm_name(int tile) {
  if (tile == kTile4x6) return "winograd_4x6";
  return tile == 0 ? "direct" : concat("winograd_", tile);
}

bool forces_winograd(const Attributes& attributes) {
  return attributes.text("algorithm").starts_with("winograd");
}

Convolution convolution_of(const Attributes& attributes, const Images& x, const Shape& weight) {
  const Convolution conv{.batch = x.batch,
                         .in_channels = x.channels,
                         .out_channels = weight[0],
                         .groups = attributes.integer("groups"),
                         .window = window_of(attributes, x.sides, weight.axes(2, weight.rank())),
                         .tile = named_tile(attributes)};
  const char* obstacle = winograd_obstacle(conv, conv.tile);
  if (obstacle != nullptr && forces_winograd(attributes)) {
    fail(Code::value, "the algorithm ", quote(attributes.text("algorithm")), " ", obstacle,
         "; use 'auto' or 'direct'");
  }
  return conv;
}

ValueTypes output_types(const Attributes& attributes, Images x, const Shape& weight,
                        Layout layout = Layout::channels_first) {
  x = x.after(convolution_of(attributes, x, weight).window);
  x.channels = weight[0];
  return floats(x.shape(layout));
}

void require_groups(const Attributes& attributes, int64_t channels, std::string_view side) {
  const int64_t groups = attributes.integer("groups");
  if (groups < 1) fail(Code::value, "groups must be at least 1, not ", groups);
  if (channels < 1)
    fail(Code::value, "there must be at least 1 ", side, " channel, not ", channels);
  if (channels % groups != 0) {
    fail(Code::shape, "the ", channels, " ", side, " channels do not divide into ", groups,
         " groups");
  }
}

// ---- The layers, which own their parameters

template <int Axes>
Shape layer_weight(const Operands& op) {
  const Attributes& attributes = op.attributes();
  const Shape x = op.float_shape(kX);
  if (x.rank() != Axes + 2) {
    fail(Code::shape, op.describe(kX), " must be (batch, channels, ",
         Axes == 1 ? "length)" : "height, width)");
  }
  if (!is_known(x[1])) fail(Code::shape, "the channels of ", op.describe(kX), " must be fixed");
  const int64_t out_channels = attributes.integer("out_channels");
  require_groups(attributes, x[1], "input");
  require_groups(attributes, out_channels, "output");
  return Shape{out_channels, x[1] / attributes.integer("groups")}.followed_by(
      per_axis(attributes, "kernel_size", Axes));
}

template <int Axes>
ValueTypes infer_layer(const Operands& op) {
  const Shape weight = layer_weight<Axes>(op);
  return output_types(op.attributes(), {op.shape(kX), Layout::channels_first}, weight);
}

template <int Axes>
std::vector<ParameterSpec> layer_parameters(const Operands& op) {
  const Shape weight = layer_weight<Axes>(op);
  const Initializer initializer = Initializer::for_fan_in(weight.axes(1, weight.rank()).count());
  std::vector<ParameterSpec> parameters = {{"weight", weight, initializer}};
  if (op.attributes().flag("bias")) parameters.push_back({"bias", {weight[0]}, initializer});
  return parameters;
}

// ---- The function, which is given them

ValueTypes infer_function(const Operands& op) {
  const Shape x = op.float_shape(kX);
  const Shape weight = op.float_shape(kWeight);
  if (x.rank() != 3 && x.rank() != 4) {
    fail(Code::shape, op.describe(kX),
         " must be (batch, channels, length) or (batch, channels, height, width)");
  }
  if (weight.rank() != x.rank() || !weight.known()) {
    fail(Code::shape, op.describe(kWeight), " must have ", x.rank(), " fixed extents");
  }
  require_groups(op.attributes(), weight[0], "output");
  const int64_t channels = checked_multiply(weight[1], op.attributes().integer("groups"));
  require_groups(op.attributes(), channels, "input");
  if (!unify(x[1], channels)) {
    fail(Code::shape, op.describe(kWeight), " takes ", channels, " channels, but got ",
         op.describe(kX));
  }
  if (op.has(kBias) && !unify(op.float_shape(kBias), {weight[0]})) {
    fail(Code::shape, op.describe(kBias), " must have one entry for each filter of ",
         op.describe(kWeight));
  }
  return output_types(op.attributes(), {x, Layout::channels_first}, weight);
}

Terms lower(const Lowering& op) {
  const bool last = op.emitter().layout() == Layout::channels_last;
  Attributes settings =
      op.attributes().only({"stride", "padding", "dilation", "groups", "algorithm"});
  settings.set("training", op.emitter().differentiating());
  settings.set("x_channels_last", last);
  settings.set("y_channels_last", last);
  const Term y = from_own_layout(emit(
      "convolution", {to_own_layout(op.input(kX)), op.input(kWeight), op.input(kBias)}, settings));
  return {op.attributes().has("activation") ? emit(op.attributes().text("activation"), {y}) : y};
}

// ---- The primitives

Layout x_layout(const Operands& op) { return layout_attribute(op.attributes(), "x_channels_last"); }
Layout y_layout(const Operands& op) { return layout_attribute(op.attributes(), "y_channels_last"); }

ValueTypes infer_primitive(const Operands& op) {
  return output_types(op.attributes(), {op.shape(kX), x_layout(op)}, op.shape(kWeight),
                      y_layout(op));
}

// Also chooses the algorithm. `x` is the shape of x or of its gradient.
Convolution bind_pass(Binder& op, ConvolutionPass pass, const Shape& x) {
  const Shape weight = op.shape(kWeight);
  Convolution conv = convolution_of(op.attributes(), {x, x_layout(op)}, weight);
  conv.training = op.attributes().flag("training");
  conv.x_layout = x_layout(op);
  conv.y_layout = y_layout(op);
  const bool open = conv.tile == 0 && op.attributes().text("algorithm") != "direct";
  if (open && winograd_obstacle(conv, 2) == nullptr) {
    KernelContext context(op.backend());
    conv.tile = kernel::choose_tile(context, conv, pass, forces_winograd(op.attributes()));
  }
  const Shape pixels{conv.batch, conv.window.height.output, conv.window.width.output};
  op.binding.work = {algorithm_name(conv.tile),
                     2 * static_cast<double>(pixels.count()) * static_cast<double>(weight.count())};
  return conv;
}

Convolution in_frame(Convolution conv, const Frame& frame) {
  conv.phases = frame.phases();
  conv.upload = frame.upload();
  return conv;
}

Launch bind_forward(Binder& op) {
  op.binding.streams_input = true;
  return [conv = bind_pass(op, ConvolutionPass::forward, op.shape(kX)),
          activation = unpack_activation(op.attributes())](const Frame& frame) {
    const ConvolutionEpilogue epilogue{frame.in(kBias), frame.in(kScale), frame.in(kShift),
                                       frame.in(kResidual), activation};
    kernel::convolve(frame, in_frame(conv, frame), frame.in(kX), frame.in(kWeight), epilogue,
                     frame.out());
  };
}

// Both gradients take x and the weight, of which they read only one, and then dy.
constexpr int kOutputGradient = 2;

Launch bind_input_gradient(Binder& op) {
  return [conv = bind_pass(op, ConvolutionPass::input_gradient, op.output_shape())](
             const Frame& frame) {
    kernel::convolution_input_gradient(frame, in_frame(conv, frame), frame.in(kOutputGradient),
                                       frame.in(kWeight), frame.out());
  };
}

// The weight's gradient and, if it is asked for, the bias's.
ValueTypes infer_weight_gradient(const Operands& op) {
  ValueTypes types{op.type(kWeight)};
  if (op.attributes().flag("bias")) types.push_back({DType::float32, {op.shape(kWeight)[0]}});
  return types;
}

Launch bind_weight_gradient(Binder& op) {
  return [conv = bind_pass(op, ConvolutionPass::weight_gradient, op.shape(kX)),
          bias = op.attributes().flag("bias")](const Frame& frame) {
    kernel::convolution_weight_gradient(frame, in_frame(conv, frame), frame.in(kX),
                                        frame.in(kOutputGradient), frame.out(0),
                                        bias ? frame.out(1) : nullptr);
  };
}

// Fusion, which alone sets more of the epilogue than the bias, comes later.
void gradient(Backprop& op) {
  const Terms inputs{op.input(kX), op.input(kWeight), op.output_gradient()};
  if (op.wants(kWeight) || op.wants(kBias)) {
    Attributes settings = op.attributes();
    settings.set("bias", op.wants(kBias));
    const Terms gradients = emit_all("convolution_weight_gradient", inputs, settings);
    op.give(kWeight, gradients.front());
    op.give(kBias, gradients.back());
  }
  if (op.wants(kX)) op.give(kX, emit("convolution_input_gradient", inputs, op.attributes()));
}

std::vector<AttributeSpec> with_geometry(std::vector<AttributeSpec> before,
                                         const std::vector<AttributeSpec>& after) {
  using enum AttributeType;
  before.insert(
      before.end(),
      {{"stride", integers_per_axis, Integers{1}, "The step from one window to the next."},
       padding_attribute(),
       dilation_attribute(),
       {"groups", integer, 1, "Splits the channels and the filters into independent parts."},
       choice_attribute("algorithm",
                        {"auto", "direct", "winograd", "winograd_2", "winograd_4", "winograd_6"},
                        "A number fixes Winograd's tile. See [Convolution](convolution.md).")});
  before.insert(before.end(), after.begin(), after.end());
  return before;
}

template <int Axes>
Op layer_op(std::string_view name, std::string_view doc) {
  using enum AttributeType;
  return {
      .name = name,
      .doc = doc,
      .inputs = {{"x"}},
      .attributes = with_geometry({{"out_channels", integer, {}, "The number of filters."},
                                   {"kernel_size", integers_per_axis}},
                                  {{"bias", boolean, 1}, activation_attribute()}),
      .order =
          "x, out_channels, kernel_size, stride, padding, dilation, groups, bias, *, activation",
      .infer = infer_layer<Axes>,
      .parameters = layer_parameters<Axes>,
      .lower = lower};
}

}  // namespace

void add_convolution(Table& table) {
  using enum AttributeType;
  table.push_back(layer_op<1>("conv1d", "`conv2d` for `x` of shape (batch, channels, length)."));
  table.push_back(layer_op<2>(
      "conv2d",
      "A convolutional layer, from (batch, channels, height, width) to (batch, out_channels, new "
      "height, new width).\n"
      "It creates `<name>.weight`, of shape (out_channels, channels / groups, kernel height, "
      "kernel width), and with `bias` also `<name>.bias`. The padding is zeros."));
  table.push_back(
      {.name = "convolve",
       .doc = "`conv1d` or `conv2d`, by the rank of `x`, with a weight and a bias of your own.",
       .inputs = {{"x"}, {"weight"}, {"bias", kOptional}},
       .attributes = with_geometry({}, {}),
       .order = "x, weight, bias, stride, padding, dilation, groups, *",
       .infer = infer_function,
       .lower = lower});

  const std::vector<AttributeSpec> settings =
      with_activation(with_geometry({}, {{"x_channels_last", boolean},
                                         {"y_channels_last", boolean},
                                         {"training", boolean},
                                         {"bias", boolean, 0}}));
  const InputSpec x{.name = "x", .layout_flag = "x_channels_last"};
  const InputSpec dy{.name = "dy", .layout_flag = "y_channels_last"};
  table.push_back({.name = "convolution",
                   .inputs = {x,
                              {"weight"},
                              {"bias", kOptional},
                              {"scale", kOptional},
                              {"shift", kOptional},
                              {"residual", kOptional}},
                   .attributes = settings,
                   .internal = true,
                   .traits = {Trait::ends_in_activation},
                   .layout_flag = dy.layout_flag,
                   .infer = infer_primitive,
                   .bind = bind_forward,
                   .gradient = gradient});
  table.push_back({.name = "convolution_input_gradient",
                   .inputs = {{"x", kShapeOnly}, {"weight"}, dy},
                   .attributes = settings,
                   .internal = true,
                   .layout_flag = x.layout_flag,
                   .infer = same_type,
                   .bind = bind_input_gradient});
  table.push_back({.name = "convolution_weight_gradient",
                   .inputs = {x, {"weight", kShapeOnly}, dy},
                   .attributes = settings,
                   .internal = true,
                   .infer = infer_weight_gradient,
                   .bind = bind_weight_gradient});
}

}  // namespace hr::ops
