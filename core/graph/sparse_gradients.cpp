#include "graph/sparse_gradients.hpp"

#include <algorithm>

#include "graph/rewrite.hpp"

namespace hr {
namespace {

bool gives_sparse_gradient(const Operands& reader, Sparsity sparsity) {
  const std::string_view op = reader.node().op->name;
  if (op == "embedding")
    return sparsity == Sparsity::possible || reader.attributes().flag("sparse");
  return op == "take" && sparsity == Sparsity::possible && reader.axis("axis", reader.rank(0)) == 0;
}

}  // namespace

std::vector<bool> find_sparse_tables(const Graph& graph, const std::vector<bool>& differentiated,
                                     Sparsity sparsity) {
  std::vector<bool> sparse(graph.value_count());
  if (sparsity == Sparsity::none) return sparse;
  for (const auto& [name, id] : graph.trainable_parameters()) {
    const Shape& shape = graph.types()[id].shape;
    sparse[id] = differentiated[id] && shape.rank() > 0 && shape.count() > 0;
  }
  for (const Node& node : graph.nodes()) {
    const bool passes_gradient =
        std::ranges::any_of(node.outputs, [&](ValueId id) { return differentiated[id]; });
    if (!passes_gradient || gives_sparse_gradient({node, graph.types()}, sparsity)) continue;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) sparse[id] = false;
    }
  }
  return sparse;
}

SparseGradient emit_sparse_gradient(Emitter& emitter, ValueId table, ValueId gradient) {
  if (gradient == kNoValue) {
    return {emitter.add_constant(Tensor::empty(DType::float32, {0})),
            emitter.add_constant(Tensor::empty(DType::int64, {0}))};
  }
  const Term weights(emitter, table);
  const int64_t width = weights.shape().count() / weights.shape()[0];

  // Each lookup has added to the total of those before it. Their order is kept, and so are the
  // bits.
  Terms tokens;
  Terms terms;
  for (ValueId total = gradient; total != kNoValue;) {
    const Node* step = emitter.producer(total);
    if (step == nullptr || step->op->name != "lookup_gradient") {
      return {gradient, positions(weights, 0).id()};  // A rewrite has hidden the lookups.
    }
    const Terms inputs = terms_of(emitter, step->inputs);  // tokens, table, dy and total.
    emitter.set_layer(step->name);
    tokens.push_back(reshape(inputs[0], weights.integers({-1})));
    terms.push_back(reshape(inputs[2], weights.integers({-1, width})));
    total = inputs[3].id();
  }
  std::ranges::reverse(tokens);
  std::ranges::reverse(terms);
  const Terms sparse =
      emit_all("sparse_lookup_gradient", {concatenate(tokens), weights, concatenate(terms)});
  return {sparse[0].id(), sparse[1].id()};
}

}  // namespace hr
