// Random numbers. No seed is written, so each runtime draws from its own.
#include "formats/onnx/export/node_export.hpp"
#include "formats/onnx/schema.hpp"

namespace hr::onnx {
namespace {

Ref noise_like(NodeExport& op, std::string_view onnx_op, Ref like) {
  return op.add(onnx_op, {like}, {{"dtype", element_type_of(DType::float32)}});
}

Exporter noise_of_shape(std::string_view onnx_op) {
  return [onnx_op](NodeExport& op) -> Refs {
    return {noise_like(op, onnx_op, op.add("ConstantOfShape", {op.int64_input(0)}))};
  };
}

Exporter noise_like_input(std::string_view onnx_op) {
  return [onnx_op](NodeExport& op) -> Refs { return {noise_like(op, onnx_op, op.input(0))}; };
}

// A comparison, as PyTorch writes it.
Refs bernoulli(NodeExport& op) {
  const Ref uniform = noise_like(op, "RandomUniformLike", op.input(0));
  return {op.cast(op.add("Less", {uniform, op.input(0)}), DType::float32)};
}

}  // namespace

void add_noise_exporters(Exporters& table) {
  table["rand"] = noise_of_shape("RandomUniformLike");
  table["randn"] = noise_of_shape("RandomNormalLike");
  table["rand_like"] = noise_like_input("RandomUniformLike");
  table["randn_like"] = noise_like_input("RandomNormalLike");
  table["bernoulli"] = bernoulli;
}

}  // namespace hr::onnx
