// A graph as JSON, apart from its tensors. Values keep their ids, on which dropout's masks depend.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "formats/json_reader.hpp"
#include "formats/json_writer.hpp"
#include "graph/graph.hpp"

namespace hr {

inline constexpr int64_t kMostValues = 1'000'000;

// Adds the members "entries" and "outputs" to an object that is open.
void write_graph(const Graph& graph, json::Writer& writer);

// Every op and attribute of the graph that this release lacks, once: "the op 'fft'".
std::vector<std::string> find_unsupported(const json::Object& document);

// What reads the tensors that go with a graph's text.
struct StoredValues {
  FunctionRef<Tensor(const std::string& name)> parameter;
  FunctionRef<void(const std::string& name, ValueId id, QuantizedTensor& parameter)> fill;
  FunctionRef<Tensor(ValueId id)> constant;
};

// Checks all that building the graph by hand would, and takes no internal op.
Graph read_graph(const json::Object& document, const StoredValues& stored);

}  // namespace hr
