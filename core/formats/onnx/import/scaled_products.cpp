#include "formats/onnx/import/scaled_products.hpp"

#include <algorithm>
#include <map>

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {

std::vector<NodeMessage> with_scaled_products(const std::vector<NodeMessage>& nodes) {
  std::map<std::string_view, const NodeMessage*> producers;
  const auto made_by = [&](std::string_view value, std::string_view op, size_t inputs) {
    const auto found = producers.find(value);
    const NodeMessage* node = found != producers.end() ? found->second : nullptr;
    return node != nullptr && node->op == op && node->domain.empty() &&
                   node->inputs.size() >= inputs
               ? node
               : nullptr;
  };
  const auto fused = [&](std::string_view sums,
                         std::string_view factor) -> std::optional<NodeMessage> {
    const NodeMessage* const cast = made_by(sums, "Cast", 1);
    const NodeMessage* const scales = made_by(factor, "Mul", 2);
    if (cast == nullptr || scales == nullptr ||
        dtype_of(NodeView(*cast, 0, {}).integer("to", 0)) != DType::float32) {
      return std::nullopt;
    }
    const NodeMessage* product = made_by(cast->inputs[0], "MatMulInteger", 2);
    if (product == nullptr) product = made_by(cast->inputs[0], "ConvInteger", 2);
    if (product == nullptr || product->inputs.size() > 4) return std::nullopt;
    const NodeMessage* const source = made_by(product->inputs[0], "DynamicQuantizeLinear", 1);
    const bool swapped =
        source != nullptr && std::ranges::count(source->outputs, scales->inputs[1]) > 0;
    NodeMessage node = *product;
    node.domain = kFusedDomain;
    node.inputs.insert(node.inputs.begin() + 2,
                       {scales->inputs[swapped ? 1 : 0], scales->inputs[swapped ? 0 : 1]});
    return node;
  };
  std::vector<NodeMessage> all = nodes;
  for (size_t index = 0; index < nodes.size(); ++index) {
    const NodeMessage& node = nodes[index];
    if (node.op == "Mul" && node.domain.empty() && node.inputs.size() == 2) {
      std::optional<NodeMessage> whole = fused(node.inputs[0], node.inputs[1]);
      if (!whole) whole = fused(node.inputs[1], node.inputs[0]);
      if (whole) (all[index] = *whole).outputs = node.outputs;
    }
    for (const std::string_view output : node.outputs) producers[output] = &node;
  }
  return all;
}

}  // namespace hr::onnx
