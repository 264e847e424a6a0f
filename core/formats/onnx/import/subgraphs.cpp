#include "formats/onnx/import/subgraphs.hpp"

#include <algorithm>

namespace hr::onnx {

bool all_present(const Terms& terms) {
  return std::ranges::all_of(terms, [](Term term) { return static_cast<bool>(term); });
}

const GraphMessage& subgraph(const NodeView& node, std::string_view attribute, size_t outputs) {
  const GraphMessage* graph = node.at(attribute).graph.get();
  if (graph == nullptr)
    fail(Code::format, "the attribute ", quote(attribute), " has the wrong type");
  if (graph->outputs.size() != outputs) {
    fail(Code::format, quote(attribute), " has ", graph->outputs.size(), " outputs, but needs ",
         outputs);
  }
  return *graph;
}

void require_tensors(Subgraphs& subgraphs, const Terms& outputs) {
  for (const Term output : outputs) {
    if (subgraphs.sequences().is_placeholder(output)) unsupported("outputs that are not tensors");
  }
}

Term one_element(Term x) { return x && x.rank() > 0 ? reshape(x, x.integers({})) : x; }

std::optional<int64_t> known_element(Term x) {
  const Symbol symbol = x.symbols().value_or(Symbols(1)).front();
  return symbol.known ? std::optional(symbol.value) : std::nullopt;
}

}  // namespace hr::onnx
