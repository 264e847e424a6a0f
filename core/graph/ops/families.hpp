// The families of ops, and what their files share.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "graph/extents.hpp"
#include "graph/launch.hpp"
#include "graph/op.hpp"
#include "graph/rewrite.hpp"
#include "kernels/losses.hpp"

namespace hr::ops {

using Table = std::vector<Op>;

void add_activations(Table& table);
void add_arithmetic(Table& table);
void add_attention(Table& table);
void add_batch_norm(Table& table);
void add_control_flow(Table& table);
void add_convolution(Table& table);
void add_cumsum(Table& table);
void add_detection(Table& table);
void add_dropout(Table& table);
void add_einsum(Table& table);
void add_embedding(Table& table);
void add_grid_sample(Table& table);
void add_group_norm(Table& table);
void add_indexing(Table& table);
void add_layer_norm(Table& table);
void add_layout(Table& table);
void add_losses(Table& table);
void add_noise(Table& table);
void add_padding(Table& table);
void add_parts(Table& table);
void add_pooling(Table& table);
void add_products(Table& table);
void add_quantization(Table& table);
void add_recurrence(Table& table);
void add_recurrent_layers(Table& table);
void add_reductions(Table& table);
void add_resize(Table& table);
void add_response_norm(Table& table);
void add_rotary(Table& table);
void add_selection(Table& table);
void add_sequence_masks(Table& table);
void add_shape_values(Table& table);
void add_signals(Table& table);
void add_softmax(Table& table);
void add_sorting(Table& table);
void add_transposed_convolution(Table& table);
void add_views(Table& table);
void add_volumes(Table& table);

inline constexpr auto kRequired = InputSpec::Kind::required;
inline constexpr auto kOptional = InputSpec::Kind::optional;
inline constexpr auto kVariadic = InputSpec::Kind::variadic;
inline constexpr auto kShapeOnly = InputSpec::Kind::shape_only;

inline InputSpec or_number(std::string_view name, InputSpec::Kind kind = kRequired) {
  return {.name = name, .kind = kind, .literal = InputSpec::Literal::number};
}

inline InputSpec or_integers(std::string_view name, InputSpec::Kind kind = kRequired) {
  return {.name = name, .kind = kind, .literal = InputSpec::Literal::integers};
}

// See InputSpec::is_size.
inline InputSpec sizes(std::string_view name) { return or_integers(name, kShapeOnly); }

inline AttributeSpec optional_attribute(std::string_view name, AttributeType type,
                                        std::string_view doc = {}) {
  return {.name = name, .type = type, .doc = doc, .optional = true};
}

// The first choice is the default.
inline AttributeSpec choice_attribute(std::string_view name,
                                      const std::vector<std::string_view>& choices,
                                      std::string_view doc = {}) {
  return {name, AttributeType::string, std::string(choices.front()), doc, false, choices};
}

// Common forms of `infer` and `bind`.

inline ValueTypes floats(const Shape& shape) { return {{DType::float32, shape}}; }
inline ValueTypes same_floats(const Operands& op) { return floats(op.float_shape(0)); }
inline ValueTypes same_type(const Operands& op) { return {op.type(0)}; }
inline ValueTypes shaped_like_second(const Operands& op) { return {{op.dtype(0), op.shape(1)}}; }

// Output 0 is input 0's elements in order, in its own shape.
Launch bind_alias(Binder& op);

// A layer's `activation`, which names an element-wise op.
AttributeSpec activation_attribute();

// An activation as two attributes of an internal op.
std::vector<AttributeSpec> with_activation(std::vector<AttributeSpec> others);
Attributes pack(Activation activation, Attributes others = {});
Activation unpack_activation(const Attributes& attributes);

// x where `mask`, which broadcasts to it, is positive or NaN, and 0 elsewhere. Unlike a product
// with the mask, it stops infinity and NaN. It is for the backward pass, and has no gradient
// itself.
Term keep_where(Term mask, Term x);

// x, with dropout if the graph is being compiled for training. `use` tells a node's uses apart.
Term drop_out(const Lowering& op, Term x, double p, int64_t use = 0);

// Of a transpose node: the input axis that each output axis is.
Integers permutation(const Operands& op);

// The gradient of `like` from that of its broadcast form.
Term sum_to(Term gradient, Term like);

// Checks input `lengths`, if present, against a value whose first axis is the batch and whose axis
// `steps_axis` has the steps. `subject` is the input to name.
void infer_lengths(const Operands& op, int lengths, int subject, const Shape& shape,
                   int steps_axis = 1);

// `lengths` as int64, with a check at run time. Absent if they are.
Term checked_lengths(Term lengths, Term subject, int steps_axis = 1);

// Of a value whose first axis is the batch, or of any without lengths.
SequenceMask mask_of(const Shape& shape, int steps_axis = 1);

// x with zeros in its padding, whatever that held. x itself if `lengths` are absent.
Term without_padding(Term x, Term lengths, int steps_axis = 1);

// A kernel's argument, completed with the lengths that are the frame's input `input`.
template <class Argument>
Argument with_lengths(Argument argument, const Frame& frame, int input) {
  argument.lengths = frame.in(input);
  return argument;
}

}  // namespace hr::ops
