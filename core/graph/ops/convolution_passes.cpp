// The primitives of convolution: the forward pass and its two gradients. Fusion may give the first
// an epilogue, and on the CPU all of them operands in the other layout.
#include "graph/ops/convolution.hpp"
#include "graph/ops/quantization.hpp"

namespace hr::ops {
namespace {

constexpr int kX = ForwardInput::x, kWeight = ForwardInput::weight, kBias = ForwardInput::bias;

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
  const Shape kernel = weight.axes(2, weight.rank());
  const Convolution conv{.batch = x.batch,
                         .in_channels = x.channels,
                         .out_channels = weight[0],
                         .groups = attributes.integer("groups"),
                         .window = plane_of(window_axes(attributes, x.sides, kernel)),
                         .tile = named_tile(attributes)};
  const char* obstacle = winograd_obstacle(conv, conv.tile);
  if (obstacle != nullptr && forces_winograd(attributes)) {
    fail(Code::value, "the algorithm ", quote(attributes.text("algorithm")), " ", obstacle,
         "; use 'auto' or 'direct'");
  }
  return conv;
}

Layout x_layout(const Operands& op) { return layout_attribute(op.attributes(), "x_channels_last"); }
Layout y_layout(const Operands& op) { return layout_attribute(op.attributes(), "y_channels_last"); }

ValueTypes infer_primitive(const Operands& op) {
  return convolved_types(op.attributes(), {op.shape(kX), x_layout(op)}, op.shape(kWeight),
                         y_layout(op));
}

// Quantized weights run as a plain product with each patch, which has to be deep and wide enough to
// repay gathering and rounding it. 16 bits save no arithmetic, so they repay no gathering. Against
// Winograd's algorithm only integers can win, where its float32 filters, at four times their size,
// are too large for the caches.
std::optional<WeightUse> weight_use(const Operands& op, int input) {
  constexpr int64_t kLeastDepth = 128;
  constexpr int64_t kLeastFilters = 64;
  constexpr int64_t kLeastChannelsAgainstWinograd = 256;
  if (input != kWeight) return std::nullopt;
  const Shape weight = op.shape(kWeight);
  const int64_t taps = weight.axes(2, weight.rank()).count();
  const Convolution conv = pass_of(op.attributes(), op.shape(kX), weight);
  const bool pays = conv.groups == 1 && weight[0] >= kLeastFilters &&
                    weight[1] * taps >= kLeastDepth && !forces_winograd(op.attributes());
  const bool direct =
      winograd_obstacle(conv, 2) != nullptr || op.attributes().text("algorithm") == "direct";
  const bool large = std::min(weight[0], weight[1]) >= kLeastChannelsAgainstWinograd;
  return WeightUse{.layout = PanelLayout{.taps = taps},
                   .takes_int8 = pays && (direct || large),
                   .takes_others = pays && taps == 1,
                   .needs_dot_product = !direct,
                   .takes_grid = true};
}

Launch bind_quantized(Binder& op) {
  const Convolution conv = pass_of(op.attributes(), op.shape(kX), op.shape(kWeight));
  op.binding.work.operations = operations_of(conv, op.shape(kWeight));
  return [conv, weights = QuantizedInput(op, kWeight),
          activation = unpack_activation(op.attributes())](const Frame& frame) {
    kernel::quantized_convolve(frame, conv, frame.in(kX), weights.in(frame),
                               epilogue_in(frame, activation), frame.out());
  };
}

Launch bind_forward(Binder& op) {
  if (!op.node().quantized.empty()) return bind_quantized(op);
  op.binding.streams_input = true;
  return [conv = bind_pass(op, ConvolutionPass::forward, op.shape(kX)),
          activation = unpack_activation(op.attributes())](const Frame& frame) {
    kernel::convolve(frame, in_frame(conv, frame), frame.in(kX), frame.in(kWeight),
                     epilogue_in(frame, activation), frame.out());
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

}  // namespace

ValueTypes convolved_types(const Attributes& attributes, const Images& x, const Shape& weight,
                           Layout layout) {
  convolution_of(attributes, x, weight);
  Images y = x.after(window_axes(attributes, x.sides, weight.axes(2, weight.rank())));
  y.channels = weight[0];
  return floats(y.shape(layout));
}

std::vector<AttributeSpec> pass_attributes() {
  using enum AttributeType;
  return with_activation(with_geometry({}, {optional_attribute("output_padding", integers),
                                            {"x_channels_last", boolean},
                                            {"y_channels_last", boolean},
                                            {"training", boolean},
                                            {"bias", boolean, 0}}));
}

Attributes pass_settings(const Emitter& emitter, const Attributes& attributes) {
  const bool last = emitter.layout() == Layout::channels_last;
  Attributes settings =
      attributes.only({"stride", "padding", "output_padding", "dilation", "groups", "algorithm"});
  settings.set("training", emitter.differentiating());
  settings.set("x_channels_last", last);
  settings.set("y_channels_last", last);
  return settings;
}

Convolution pass_of(const Attributes& attributes, const Shape& x, const Shape& weight) {
  const Layout layout = layout_attribute(attributes, "x_channels_last");
  Convolution conv = convolution_of(attributes, {x, layout}, weight);
  conv.training = attributes.flag("training");
  conv.x_layout = layout;
  conv.y_layout = layout_attribute(attributes, "y_channels_last");
  return conv;
}

double operations_of(const Convolution& conv, const Shape& weight) {
  const Shape pixels{conv.batch, conv.window.height.output, conv.window.width.output};
  return 2 * static_cast<double>(pixels.count()) * static_cast<double>(weight.count());
}

Convolution bind_pass(Binder& op, ConvolutionPass pass, const Shape& x) {
  const Shape weight = op.shape(kWeight);
  Convolution conv = pass_of(op.attributes(), x, weight);
  const bool open = conv.tile == 0 && op.attributes().text("algorithm") != "direct";
  if (open && winograd_obstacle(conv, 2) == nullptr) {
    KernelContext context(op.backend());
    conv.tile = kernel::choose_tile(context, conv, pass, forces_winograd(op.attributes()));
  }
  op.binding.work = {algorithm_name(conv.tile), operations_of(conv, weight)};
  // Winograd's transforms would magnify the rounding. Input 2 is dy, unless it is a bias.
  if (conv.tile == 0) {
    const bool has_epilogue = has_convolution_epilogue(op.node());
    op.binding.narrowable = {
        .operands = has_epilogue ? Narrowable::at({kX}) : Narrowable::at({kX, kOutputGradient}),
        .inputs = Narrowable::at({ForwardInput::residual}),
        .outputs =
            pass == ConvolutionPass::weight_gradient ? Narrowable::at({}) : Narrowable::at({0})};
  }
  return conv;
}

Convolution in_frame(Convolution conv, const Frame& frame) {
  conv.phases = frame.phases();
  conv.upload = frame.upload();
  return conv;
}

std::vector<InputSpec> forward_inputs(const InputSpec& images) {
  return {images,
          {"weight"},
          {"bias", kOptional},
          {"scale", kOptional},
          {"shift", kOptional},
          {"residual", kOptional}};
}

ConvolutionEpilogue epilogue_in(const Frame& frame, Activation activation, int first) {
  return {frame.in(first + kBias), frame.in(first + ForwardInput::scale),
          frame.in(first + ForwardInput::shift), frame.in(first + ForwardInput::residual),
          activation};
}

bool has_convolution_epilogue(const Node& step) {
  static const Op* const transposed = &find_op("transposed_convolution");
  static const Op* const plain = &find_op("convolution");
  return step.op == transposed || step.op == plain;
}

bool is_plain_convolution(const Node& step) {
  static const Op* const plain = &find_op("convolution");
  return step.op == plain && step.quantized.empty();
}

void add_convolution_passes(Table& table) {
  const std::vector<AttributeSpec> settings = pass_attributes();
  const InputSpec x{.name = "x", .layout_flag = "x_channels_last"};
  const InputSpec dy{.name = "dy", .layout_flag = "y_channels_last"};
  table.push_back({.name = "convolution",
                   .inputs = forward_inputs(x),
                   .attributes = settings,
                   .internal = true,
                   .traits = {Trait::ends_in_activation},
                   .layout_flag = dy.layout_flag,
                   .infer = infer_primitive,
                   .bind = bind_forward,
                   .weight_use = weight_use,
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
