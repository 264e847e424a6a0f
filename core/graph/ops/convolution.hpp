// What transposed convolutions share with plain ones. Both run as passes of one Convolution.
#pragma once

#include "graph/ops/families.hpp"
#include "graph/ops/windows.hpp"

namespace hr::ops {

// ---- For the public ops. Input 0 is x, and the function's inputs 1 and 2 are the weight and bias.

// `side` is "input" or "output".
void require_groups(const Attributes& attributes, int64_t channels, std::string_view side);

// The channels of a layer's input, once those and `out_channels` are known to suit it.
int64_t layer_channels(const Operands& op, int axes);

// `<name>.weight` of this shape, and `<name>.bias` if the layer has one.
std::vector<ParameterSpec> weight_and_bias(const Operands& op, const Shape& weight);

// The shape of a function's weight, once it is known to be fixed and of the rank of x.
Shape function_weight(const Operands& op);

// Checks a function's x and bias.
void require_channels(const Operands& op, int64_t in_channels, int64_t out_channels);

// `before`, then stride, padding, dilation, groups and algorithm, then `after`.
std::vector<AttributeSpec> with_geometry(std::vector<AttributeSpec> before,
                                         const std::vector<AttributeSpec>& after);

// y, then the layer's `activation` if it has one.
Term activated(const Lowering& op, Term y);

// ---- For the primitives

void add_convolution_passes(Table& table);
void add_convolution_block(Table& table);

// The result of convolving `x`. It refuses an algorithm that does not apply.
ValueTypes convolved_types(const Attributes& attributes, const Images& x, const Shape& weight,
                           Layout layout = Layout::channels_first);

std::vector<AttributeSpec> pass_attributes();

// The geometry of `attributes`, for images in the back end's own layout.
Attributes pass_settings(const Emitter& emitter, const Attributes& attributes);

// `x` is the shape of x or of its gradient.
Convolution pass_of(const Attributes& attributes, const Shape& x, const Shape& weight);
double operations_of(const Convolution& conv, const Shape& weight);

// Also chooses the algorithm. Input 1 is the weight.
Convolution bind_pass(Binder& op, ConvolutionPass pass, const Shape& x);
Convolution in_frame(Convolution conv, const Frame& frame);

// A forward pass takes `images`, the weight, and then what its epilogue reads.
struct ForwardInput {
  enum : uint8_t { x, weight, bias, scale, shift, residual, count };
};
std::vector<InputSpec> forward_inputs(const InputSpec& images);

// Those inputs are the frame's from `first` on.
ConvolutionEpilogue epilogue_in(const Frame& frame, Activation activation, int first = 0);

// ---- For fusion

// Whether the step is a forward pass: for the second, one that is neither transposed nor quantized.
bool has_convolution_epilogue(const Node& step);
bool is_plain_convolution(const Node& step);

// One step for direct layers that each read the last one's result. It is named after the depthwise
// one, or else the first. See ConvolutionBlock for the gate, which may be kNoValue, and for the
// means, which are a second output if it is given one.
Node convolution_block(std::span<Node* const> layers, ValueId gate);

}  // namespace hr::ops
