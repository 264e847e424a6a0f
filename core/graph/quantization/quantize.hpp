// Turning a graph's weights into quantized ones, and giving those the form that a device reads.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"
#include "graph/quantization/weight_readers.hpp"

namespace hr {

struct QuantizeOptions {
  Encoding encoding = Encoding::int8;
  std::vector<std::string> exclude;  // Glob patterns, for layers, their modules or their weights.
  bool reduce_range = false;         // See kReducedRange.
};

// "int8", "float16" or "bfloat16".
Encoding encoding_from_name(std::string_view name);

// By parameter: the weights that gain by it, quantized. Each parameter of `graph` has its values.
using QuantizedParameters = std::map<ValueId, std::shared_ptr<const QuantizedTensor>>;
QuantizedParameters quantize_parameters(const Graph& graph, const ReadersByWeight& all_readers,
                                        const QuantizeOptions& options);

// Packs the quantized parameters as the device's kernels read them. Those that it has to read as
// float32 are returned so, and keep no codes, since the same ones follow from those values.
std::map<ValueId, Tensor> arrange_quantized(Graph& graph, Device& device);

// `purpose` ends the sentence "a quantized model cannot ...".
void refuse_quantized(const Graph& graph, std::string_view purpose);

}  // namespace hr
