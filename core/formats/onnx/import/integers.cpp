#include "formats/onnx/import/integers.hpp"

#include <algorithm>
#include <cmath>

#include "formats/onnx/pack_codes.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

struct IntegerType {
  int bits;
  bool is_signed;

  int64_t lowest() const { return is_signed ? -(int64_t{1} << (bits - 1)) : 0; }
  int64_t highest() const { return lowest() + (int64_t{1} << bits) - 1; }
  DType dtype() const { return is_signed || bits > 8 ? DType::int32 : DType::uint8; }

  // What makes a code signed.
  int offset() const { return is_signed ? 0 : 1 << (bits - 1); }
};

IntegerType integer_type(int64_t element_type) {
  const std::string name = element_type_name(element_type);
  for (const int bits : {4, 8, 16}) {
    if (name == concat("int", bits) || name == concat("uint", bits)) return {bits, name[0] == 'i'};
  }
  if (name != "int32") unsupported("the element type ", name);
  return {32, true};
}

// An op between two quantized ones may hide that its int32 was int8, but the zero point tells.
IntegerType type_of(const Quantized& x) {
  const Term known = x.scaling.zero_point ? x.scaling.zero_point : x.values;
  const IntegerType type = integer_type(builder_of(known).element_type(known.id()));
  if (x.values.dtype() == type.dtype()) return type;
  fail(Code::format, "its integers are ", x.values.dtype(), ", unlike their zero point");
}

bool is_single(Term x) { return !x || (x.shape().known() && x.shape().count() == 1); }
bool is_single(const Scaling& scaling) {
  return is_single(scaling.scale) && is_single(scaling.zero_point);
}

// Initializers with axes were taken for parameters, which a scale is not.
Term as_constant(Term x) {
  if (!is_fixed(x) || is_constant(x)) return x;
  ImportBuilder& builder = builder_of(x);
  return {builder, builder.add_constant(builder.evaluate(x.id()))};
}

// A scale or a zero point as floats that broadcast with x.
Term spread(Term factor, Term x, const Scaling& scaling) {
  if (!factor) return {x.builder(), x.builder().add_scalar(0, DType::float32)};
  factor = cast(as_constant(factor), DType::float32);
  if (is_single(factor)) return factor.rank() > 0 ? reshape(factor, x.integers({})) : factor;
  const int axis = normalize_axis(scaling.axis, x.rank());
  if (scaling.block_size > 0) {
    const Term blocks = emit("arange", {extent(x, axis)}) / x.integers({scaling.block_size});
    return emit("take", {factor, blocks}, {{"axis", axis}});
  }
  if (factor.rank() > 1) return factor;
  if (!unify(factor.shape()[0], x.shape()[axis])) {
    fail(Code::format, "axis ", axis, " of ", x.shape(), " does not have ", factor.shape()[0],
         " entries, as its scale or zero point does");
  }
  for (int after = axis + 1; after < x.rank(); ++after) factor = unsqueeze(factor, -1);
  return factor;
}

Term on_grid(Term x, const Scaling& scaling, IntegerType type) {
  return emit("fake_quantize",
              {x, spread(scaling.scale, x, scaling), spread(scaling.zero_point, x, scaling)},
              {{"quant_min", type.lowest()}, {"quant_max", type.highest()}});
}

bool is_same_number(Term a, ValueId id) {
  if (a.id() == id) return true;
  const Term b = a ? Term(a.builder(), id) : Term();
  return a && b && is_fixed(a) && is_fixed(b) && numbers_in(a) == numbers_in(b);
}

// ---- Weights

// A tensor of one element has it at every index.
template <class Element>
Element element_of(const Tensor& tensor, int64_t index) {
  return tensor.data<Element>()[tensor.count() > 1 ? index : 0];
}

// Its encoding and blocks, if x is fixed weights whose scales a QuantizedTensor can describe.
std::optional<QuantizedTensor> describe_weights(const Quantized& x, IntegerType type) {
  const auto& [scale, zero_point, given_axis, block_size] = x.scaling;
  const Shape shape = x.values.shape();
  if (!is_fixed(x.values) || !is_fixed(scale) || (zero_point && !is_fixed(zero_point)) ||
      type.bits > 8 || !shape.known() || shape.rank() < 2 || shape.count() == 0) {
    return std::nullopt;
  }
  QuantizedTensor tensor{.encoding = type.bits == 4 ? Encoding::int4 : Encoding::int8,
                         .shape = shape};
  tensor.block_rows = tensor.rows();
  tensor.block_columns = tensor.columns();
  if (is_single(x.scaling)) return tensor;
  const int axis = normalize_axis(given_axis, shape.rank());
  Shape expected{shape[axis]};
  if (block_size > 0 && shape.rank() == 2) {
    tensor.block_rows = tensor.block_columns = 1;
    (axis == 0 ? tensor.block_rows : tensor.block_columns) = std::min(block_size, shape[axis]);
    expected = tensor.blocks_shape();
  } else if (block_size == 0 && axis < 2) {
    (axis == 0 ? tensor.block_rows : tensor.block_columns) /= shape[axis];
  } else {
    return std::nullopt;
  }
  const auto fits = [&](Term factor) { return is_single(factor) || factor.shape() == expected; };
  return fits(scale) && fits(zero_point) ? std::optional(tensor) : std::nullopt;
}

QuantizedTensor read_weights(QuantizedTensor tensor, const Quantized& x, IntegerType type) {
  ImportBuilder& builder = builder_of(x.values);
  const auto signed_codes = [&](Term integers) {
    const Tensor values = integers ? builder.evaluate(integers.id()) : Tensor();
    const int64_t step = values.defined() && values.count() > 1 ? 1 : 0;
    return [=](int64_t index) {
      if (!values.defined()) return -type.offset();
      return type.is_signed ? values.data<int32_t>()[index * step]
                            : values.data<uint8_t>()[index * step] - type.offset();
    };
  };
  tensor.codes = pack_codes(tensor.shape.count(), type.bits, signed_codes(x.values));
  set_factors(tensor, builder.evaluate(x.scaling.scale.id()), signed_codes(x.scaling.zero_point));
  return tensor;
}

// Quantizers gather a table's rows first, and dequantize only those.
Term dequantized_rows(const Quantized& x, IntegerType type) {
  ImportBuilder& builder = builder_of(x.values);
  const Node* const take = builder.producer(x.values.id());
  if (take == nullptr || take->op->name != "take" || !is_single(x.scaling)) return {};
  const Quantized table{
      {builder, take->inputs[0]}, x.scaling, builder.stored_name(take->inputs[0])};
  if (table.name.empty() || !describe_weights(table, type)) return {};
  return emit("take", {dequantize_linear(table), {builder, take->inputs[1]}}, take->attributes);
}

void require_float_scale(const Scaling& scaling) {
  if (scaling.scale.dtype() != DType::float32) unsupported("a scale of ", scaling.scale.dtype());
  if (scaling.block_size < 0) fail(Code::format, "'block_size' is negative");
}

}  // namespace

Quantized quantized_input(const NodeImport& node, size_t values, size_t scale, size_t zero_point,
                          int64_t axis) {
  return {node.input(values),
          {node.input(scale), node.optional_input(zero_point), axis},
          node.message().inputs[values]};
}

Term quantize_linear(Term x, const Scaling& scaling, int64_t element_type) {
  require_float_scale(scaling);
  ImportBuilder& builder = builder_of(x);
  if (scaling.zero_point) element_type = builder.element_type(scaling.zero_point.id());
  if (element_type == 0) element_type = element_type_of(DType::uint8);
  const IntegerType type = integer_type(element_type);
  if (type.bits > 16) unsupported("the element type int32");
  x = cast(x, DType::float32);
  const Term steps = emit("round", {x / spread(scaling.scale, x, scaling)});
  const Term codes = cast(emit("clip", {steps + spread(scaling.zero_point, x, scaling),
                                        x.scalar(static_cast<double>(type.lowest())),
                                        x.scalar(static_cast<double>(type.highest()))}),
                          type.dtype());
  builder.set_element_type(codes.id(), element_type);
  if (is_single(scaling) && !is_fixed(x)) {
    builder.known_codes().set_rounding(
        codes.id(), {on_grid(x, scaling, type).id(), scaling.scale.id(), scaling.zero_point.id()});
  }
  return codes;
}

Quantized quantize_dynamically(Term x) {
  const Term zero = x.scalar(0);
  // A first pass along the rows leaves little to join with 0, which an empty batch needs too.
  const auto extreme = [&](std::string_view op) {
    const Term rows = x.rank() > 0 ? emit(op, {x}, {{"axis", -1}, {"keepdims", true}}) : x;
    return emit(op, {concatenate({reshape(rows, x.integers({-1})), unsqueeze(zero, 0)})});
  };
  const Term lowest = extreme("min");
  const Term step = (extreme("max") - lowest) / x.scalar(255);
  const Term scale = emit("where", {emit("equal", {step, zero}), x.scalar(1), step});
  const Term point = emit("round", {emit("clip", {-lowest / scale, zero, x.scalar(255)})});
  const Scaling scaling{scale, cast(point, DType::uint8)};
  return {quantize_linear(x, scaling), scaling, "quantized"};
}

Term dequantize_linear(const Quantized& x, bool dynamic) {
  require_float_scale(x.scaling);
  ImportBuilder& builder = builder_of(x.values);
  const IntegerType type = type_of(x);
  if (std::optional<QuantizedTensor> weights = describe_weights(x, type)) {
    weights->dynamic = dynamic || builder.known_codes().is_listed_as_quantized(x.values.id());
    return as_parameter(x, weights->shape, [=] { return read_weights(*weights, x, type); });
  }
  const KnownCodes::Rounding* const rounding = builder.known_codes().rounding(x.values.id());
  if (rounding != nullptr && is_same_number(x.scaling.scale, rounding->scale) &&
      is_same_number(x.scaling.zero_point, rounding->zero_point)) {
    return {builder, rounding->result};
  }
  if (const Term rows = dequantized_rows(x, type)) return rows;
  const Term codes = cast(x.values, DType::float32);
  const Term y = (codes - spread(x.scaling.zero_point, codes, x.scaling)) *
                 spread(x.scaling.scale, codes, x.scaling);
  // That changes no element, but lets a product know its grid.
  const bool has_grid = type.bits <= 8 && is_single(x.scaling) && !is_fixed(y) &&
                        is_fixed(x.scaling.scale) && std::isnormal(numbers_in(x.scaling.scale)[0]);
  return has_grid ? on_grid(y, x.scaling, type) : y;
}

void set_factors(QuantizedTensor& tensor, const Tensor& scales,
                 FunctionRef<int32_t(int64_t)> zero_point) {
  const Shape blocks = tensor.blocks_shape();
  tensor.scales = Tensor::empty(DType::float32, blocks);
  for (int64_t block = 0; block < blocks.count(); ++block)
    tensor.scales.data<float>()[block] = element_of<float>(scales, block);
  const Tensor zeros = pack_codes(blocks.count(), 8, zero_point).reshape(blocks);
  const std::span bytes(zeros.data<uint8_t>(), zeros.count());
  if (std::ranges::max(bytes) != 0) tensor.zero_points = zeros;
}

Term as_parameter(const Quantized& x, const Shape& shape, ImportBuilder::ReadQuantized read) {
  const auto& [scale, zero_point, axis, block_size] = x.scaling;
  const std::string role =
      concat("scaled ", scale.id(), " ", zero_point.id(), " ", axis, " ", block_size, " ", shape);
  ImportBuilder& builder = builder_of(x.values);
  return {builder,
          builder.quantized_parameter(x.values.id(), role, x.name, shape, std::move(read))};
}

}  // namespace hr::onnx
