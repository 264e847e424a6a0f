#include "graph/freezing.hpp"

#include <set>

#include "graph/name_patterns.hpp"

namespace hr {

void freeze_batch_norm(Graph& graph, std::span<const std::string> patterns) {
  const Op* const batch_norm = &find_op("batch_norm");
  NamedValues layers;  // Each with its running variance, which all the uses of a layer share.
  for (const Node& node : graph.nodes()) {
    if (node.op == batch_norm) layers.push_back({node.name, node.inputs.back()});
  }
  const std::set<ValueId> chosen = select_by_name(graph, layers, patterns, "batch norm layer");
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    const Node& node = graph.nodes()[index];
    if (node.op == batch_norm && chosen.contains(node.inputs.back())) {
      graph.set_attribute(index, "frozen", 1);
    }
  }
}

void freeze_parameters(Graph& graph, std::span<const std::string> patterns) {
  for (const ValueId id :
       select_by_name(graph, graph.trainable_parameters(), patterns, "parameter")) {
    graph.freeze(id);
  }
}

}  // namespace hr
