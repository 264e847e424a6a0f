// The step that fusion makes of a few convolutions in a row. It has the inputs of each layer in
// turn, less the images between them, and then a gate, and the attributes of layer 1 as "1.stride"
// and so on.
#include "kernels/convolution_block.hpp"

#include "graph/ops/convolution.hpp"

namespace hr::ops {
namespace {

constexpr std::string_view kName = "convolution_block";

Attributes layer_attributes(const Attributes& all, int layer) {
  const std::string prefix = concat(layer, ".");
  Attributes own;
  for (const auto& [name, value] : all.entries()) {
    if (name.starts_with(prefix)) own.set(name.substr(prefix.size()), value);
  }
  return own;
}

Launch bind_block(Binder& op) {
  std::vector<BlockLayer> layers;
  const int gate = op.count() - 1;
  const int64_t gate_stride = op.has(gate) && op.shape(gate)[0] != 1 ? op.shape(gate).back() : 0;
  Shape x = op.shape(ForwardInput::x);
  op.binding.work.algorithm = "direct";
  for (int first = 0; first < gate; first += ForwardInput::count) {
    const Attributes attributes = layer_attributes(op.attributes(), first / ForwardInput::count);
    const Shape weight = op.shape(first + ForwardInput::weight);
    const Convolution conv = pass_of(attributes, x, weight);
    layers.push_back({.conv = conv, .epilogue = {.activation = unpack_activation(attributes)}});
    op.binding.work.operations += operations_of(conv, weight);
    x = convolved_types(attributes, {x, conv.x_layout}, weight, conv.y_layout)[0].shape;
  }
  return [=, means = op.node().outputs.size() > 1](const Frame& frame) {
    std::vector<BlockLayer> given = layers;
    for (int first = 0; BlockLayer& layer : given) {
      layer.weights = frame.in(first + ForwardInput::weight);
      layer.epilogue = epilogue_in(frame, layer.epilogue.activation, first);
      first += ForwardInput::count;
    }
    kernel::convolve_block(frame,
                           {given, frame.in(gate), gate_stride, means ? frame.out(1) : nullptr},
                           frame.in(ForwardInput::x), frame.out());
  };
}

}  // namespace

Node convolution_block(std::span<Node* const> layers, ValueId gate) {
  Node block{
      .op = &find_op(kName), .name = layers.front()->name, .outputs = layers.back()->outputs};
  for (size_t index = 0; index < layers.size(); ++index) {
    const Node& layer = *layers[index];
    block.inputs.push_back(index == 0 ? layer.inputs[ForwardInput::x] : kNoValue);
    block.inputs.insert(block.inputs.end(), layer.inputs.begin() + 1, layer.inputs.end());
    for (const auto& [name, value] : layer.attributes.entries()) {
      block.attributes.set(concat(index, ".", name), value);
    }
    if (layer.attributes.integer("groups") > 1) block.name = layer.name;
  }
  block.inputs.push_back(gate);
  return block;
}

// Its layers' types are inferred, so it needs no `infer`.
void add_convolution_block(Table& table) {
  table.push_back(
      {.name = kName, .inputs = {{"operands", kVariadic}}, .internal = true, .bind = bind_block});
}

}  // namespace hr::ops
