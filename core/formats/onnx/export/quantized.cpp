#include "formats/onnx/export/quantized.hpp"

#include "formats/onnx/export/node_export.hpp"
#include "formats/onnx/pack_codes.hpp"
#include "formats/onnx/schema.hpp"

namespace hr::onnx {
namespace {

// How DequantizeLinear is told of a tensor's blocks.
struct Blocks {
  Shape shape;  // Of the scales.
  int64_t axis = 0;
  int64_t size = 0;
};

std::optional<Blocks> blocks_of(const QuantizedTensor& tensor) {
  const Shape blocks = tensor.blocks_shape();
  if (blocks.count() == 1) return Blocks{};
  if (blocks == Shape{tensor.rows(), 1}) return Blocks{{tensor.rows()}, 0};
  if (blocks[0] == 1 && tensor.block_columns * tensor.shape[1] == tensor.columns()) {
    return Blocks{{tensor.shape[1]}, 1};
  }
  if (tensor.shape.rank() > 2) return std::nullopt;
  if (tensor.block_rows == 1) return Blocks{blocks, 1, tensor.block_columns};
  if (tensor.block_columns == 1) return Blocks{blocks, 0, tensor.block_rows};
  return std::nullopt;
}

Elements codes_of(const QuantizedTensor& tensor) {
  return {element_type_named(to_string(tensor.encoding)), tensor.shape, unpacked(tensor).codes};
}

// In the type of the codes.
Elements zero_points_of(const QuantizedTensor& tensor, const Shape& shape) {
  const auto zero_point = [&](int64_t block) { return tensor.zero_points.data<int8_t>()[block]; };
  return {element_type_named(to_string(tensor.encoding)), shape,
          pack_codes(shape.count(), code_bits(tensor.encoding), zero_point)};
}

Ref as_floats(Document& document, const std::string& name, Ref codes,
              const QuantizedTensor& tensor) {
  if (tensor.dynamic || !has_scales(tensor.encoding)) document.list_as_quantized(codes);
  const int64_t float32 = element_type_of(DType::float32);
  if (!has_scales(tensor.encoding)) {
    return document.add_outer_node("Cast", name + "/Cast", {codes}, {{"to", float32}});
  }
  const Blocks blocks = blocks_of(tensor).value_or(Blocks{});
  Refs inputs{codes, document.add_fixed(name + "_scale", {float32, blocks.shape, tensor.scales})};
  if (tensor.zero_points.defined()) {
    inputs.push_back(
        document.add_fixed(name + "_zero_point", zero_points_of(tensor, blocks.shape)));
  }
  const Settings settings = blocks.size > 0
                                ? Settings{{"axis", blocks.axis}, {"block_size", blocks.size}}
                                : Settings{{"axis", blocks.axis}};
  if (blocks.size > 0 || tensor.encoding == Encoding::int4) document.require_opset(21);
  return document.add_outer_node("DequantizeLinear", name + "/DequantizeLinear", inputs, settings);
}

Refs fake_quantize(NodeExport& op) {
  const auto lowest = static_cast<double>(op.attributes().integer("quant_min"));
  const auto highest = static_cast<double>(op.attributes().integer("quant_max"));
  const Ref scale = op.input(1);
  const Ref zero =
      op.add("Round", {op.add("Clip", {op.input(2), op.scalar(lowest), op.scalar(highest)})});
  const auto from_zero = [&](double bound) { return op.add("Sub", {op.scalar(bound), zero}); };
  if (highest - lowest == UINT8_MAX) {
    const Ref point = op.cast(op.add("Neg", {from_zero(lowest)}), DType::uint8);
    const Ref codes = op.add_main("QuantizeLinear", {op.input(0), scale, point}).front();
    return {op.add("DequantizeLinear", {codes, scale, point})};
  }
  const Ref steps =
      op.add("Clip", {op.add("Div", {op.input(0), scale}), from_zero(lowest), from_zero(highest)});
  return {op.add("Mul", {op.add("Round", {steps}), scale})};
}

}  // namespace

Ref export_parameter(Document& document, const Value& parameter) {
  const QuantizedTensor* const tensor = parameter.quantized.get();
  if (tensor == nullptr || !has_onnx_form(*tensor)) {
    const Tensor values = float_values(parameter);
    return document.add_parameter(parameter.name,
                                  {element_type_of(DType::float32), values.shape(), values});
  }
  const Ref codes = document.add_parameter(parameter.name, codes_of(*tensor));
  return as_floats(document, parameter.name, codes, *tensor);
}

Ref export_quantized_stack(Document& document, const std::string& name,
                           const std::vector<std::string>& members, const QuantizedTensor& tensor) {
  return as_floats(document, name, document.add_stack(name, members, codes_of(tensor)), tensor);
}

bool has_onnx_form(const QuantizedTensor& tensor) {
  return !has_scales(tensor.encoding) || blocks_of(tensor);
}

void add_quantized_exporters(Exporters& table) { table["fake_quantize"] = fake_quantize; }

}  // namespace hr::onnx
