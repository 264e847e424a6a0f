// Convolutions in 1D, 2D and 3D. All of them lower to `convolution`, in the back end's own layout.
#include "graph/ops/convolution.hpp"

#include "graph/layouts.hpp"
#include "graph/ops/volumes.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kWeight = 1, kBias = 2;

// ---- The layers, which own their parameters

template <int Axes>
Shape layer_weight(const Operands& op) {
  const Attributes& attributes = op.attributes();
  const int64_t channels = layer_channels(op, Axes);
  return Shape{attributes.integer("out_channels"), channels / attributes.integer("groups")}
      .followed_by(per_axis(attributes, "kernel_size", Axes));
}

template <int Axes>
ValueTypes infer_layer(const Operands& op) {
  const Shape weight = layer_weight<Axes>(op);
  return convolved_types(op.attributes(), {op.shape(kX), Layout::channels_first}, weight);
}

// ---- The function, which is given them

ValueTypes infer_function(const Operands& op) {
  const Shape weight = function_weight(op);
  require_groups(op.attributes(), weight[0], "output");
  const int64_t channels = checked_multiply(weight[1], op.attributes().integer("groups"));
  require_groups(op.attributes(), channels, "input");
  require_channels(op, channels, weight[0]);
  return convolved_types(op.attributes(), {op.shape(kX), Layout::channels_first}, weight);
}

// If a `pad` of zeros on the sides made x, which is in this layout: adds that to the padding of
// `geometry`, and returns the pad. Wider padding than a window is left, since it may be all there
// is.
const Node* absorb_padding(Term x, Layout layout, const Shape& weight, Attributes& geometry) {
  constexpr int64_t kWidest = 1 << 20;  // Well within what a window takes.
  const Graph& graph = emitter_of(x).graph();
  const Node* const pad = emitter_of(x).producer(x.id());
  if (pad == nullptr || pad->op != &find_op("pad_with") ||
      pad->attributes.text("mode") != "constant" || graph.number_in(pad->inputs[1]) != 0.0F ||
      (geometry.has_text("padding") && geometry.text("padding") != "valid")) {
    return nullptr;
  }
  Integers pairs = pad->attributes.integers("padding");  // For every axis.
  const Shape kernel = weight.axes(2, weight.rank());
  const WindowAxes axes = window_axes(geometry, Images(x.shape(), layout).sides, kernel);
  Integers total;
  for (auto pair = pairs.begin() + (layout == Layout::channels_last ? 2 : 4);
       const WindowAxis& axis : axes) {
    const int64_t before = std::exchange(*pair++, 0);
    const int64_t after = std::exchange(*pair++, 0);
    const int64_t sum = axis.before + before + axis.after + after;
    if (before < 0 || after < 0 || sum > std::min((axis.kernel - 1) * axis.dilation, kWidest)) {
      return nullptr;
    }
    total.insert(total.end(), {axis.before + before, axis.after + after});
  }
  if (std::ranges::any_of(pairs, [](int64_t amount) { return amount != 0; })) return nullptr;
  geometry.set("padding", total);
  return pad;
}

Terms lower(const Lowering& op) {
  Emitter& emitter = op.emitter();
  const auto convolve = [&](Term x, Term weight, Attributes geometry) {
    Term own = to_own_layout(x);
    const Node* pad = absorb_padding(own, emitter.layout(), weight.shape(), geometry);
    if (pad != nullptr) {
      own = {emitter, pad->inputs[0]};
    } else if (pad = absorb_padding(x, Layout::channels_first, weight.shape(), geometry);
               pad != nullptr) {
      own = to_own_layout({emitter, pad->inputs[0]});
    }
    const Term y =
        emit("convolution", {own, weight, op.input(kBias)}, pass_settings(emitter, geometry));
    if (pad != nullptr) emitter.note_replaced(y.id(), {&pad, 1});
    return activated(op, from_own_layout(y));
  };
  if (op.rank(kX) < 5) return {convolve(op.input(kX), op.input(kWeight), op.attributes())};
  return {convolve_volumes(op.input(kX), op.input(kWeight), op.attributes(), convolve)};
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
      .parameters = [](const Operands& op) { return weight_and_bias(op, layer_weight<Axes>(op)); },
      .lower = lower};
}

}  // namespace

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

int64_t layer_channels(const Operands& op, int axes) {
  const Shape x = op.float_shape(kX);
  if (x.rank() != axes + 2) fail(Code::shape, op.describe(kX), " must be ", shape_in_words(axes));
  if (!is_known(x[1])) fail(Code::shape, "the channels of ", op.describe(kX), " must be fixed");
  require_groups(op.attributes(), x[1], "input");
  require_groups(op.attributes(), op.attributes().integer("out_channels"), "output");
  return x[1];
}

std::vector<ParameterSpec> weight_and_bias(const Operands& op, const Shape& weight) {
  const Initializer initializer = Initializer::for_fan_in(weight.axes(1, weight.rank()).count());
  std::vector<ParameterSpec> parameters = {{"weight", weight, initializer}};
  if (op.attributes().flag("bias")) {
    parameters.push_back({"bias", {op.attributes().integer("out_channels")}, initializer});
  }
  return parameters;
}

Shape function_weight(const Operands& op) {
  const int rank = op.float_shape(kX).rank();
  const Shape weight = op.float_shape(kWeight);
  if (rank < 3 || rank > 5) {
    fail(Code::shape, op.describe(kX), " must be ", shape_in_words(1), " or ", shape_in_words(2),
         " or ", shape_in_words(3));
  }
  if (weight.rank() != rank || !weight.known()) {
    fail(Code::shape, op.describe(kWeight), " must have ", rank, " fixed extents");
  }
  return weight;
}

void require_channels(const Operands& op, int64_t in_channels, int64_t out_channels) {
  if (!unify(op.shape(kX)[1], in_channels)) {
    fail(Code::shape, op.describe(kWeight), " takes ", in_channels, " channels, but got ",
         op.describe(kX));
  }
  if (op.has(kBias) && !unify(op.float_shape(kBias), {out_channels})) {
    fail(Code::shape, op.describe(kBias), " must have one entry for each filter of ",
         op.describe(kWeight));
  }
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

Term activated(const Lowering& op, Term y) {
  return op.attributes().has("activation") ? emit(op.attributes().text("activation"), {y}) : y;
}

void add_convolution(Table& table) {
  table.push_back(layer_op<1>("conv1d", "`conv2d` for `x` of shape (batch, channels, length)."));
  table.push_back(layer_op<2>(
      "conv2d",
      "A convolutional layer, from (batch, channels, height, width) to (batch, out_channels, new "
      "height, new width).\n"
      "It creates `<name>.weight`, of shape (out_channels, channels / groups, kernel height, "
      "kernel width), and with `bias` also `<name>.bias`. The padding is zeros."));
  table.push_back(
      layer_op<3>("conv3d", "`conv2d` for `x` of shape (batch, channels, depth, height, width)."));
  table.push_back({.name = "convolve",
                   .doc = "`conv1d`, `conv2d` or `conv3d`, by the rank of `x`, with a weight and a "
                          "bias of your own.",
                   .inputs = {{"x"}, {"weight"}, {"bias", kOptional}},
                   .attributes = with_geometry({}, {}),
                   .order = "x, weight, bias, stride, padding, dilation, groups, *",
                   .infer = infer_function,
                   .lower = lower});
  add_convolution_passes(table);
  add_convolution_block(table);
}

}  // namespace hr::ops
