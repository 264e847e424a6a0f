// How one of Headrace's ops is written as ONNX's.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "formats/onnx/export/document.hpp"
#include "graph/graph.hpp"
#include "graph/operands.hpp"

namespace hr::onnx {

// What the nodes of one graph share.
struct Export {
  const Graph& graph;
  Document document;
  Refs values;  // By ValueId. A parameter or a constant has none until it is read.
  std::map<ValueIds, Ref> stacked_weights;  // Of recurrent layers, by the parameters in them.
};

// The document's form of a graph's value.
Ref value_of(Export& state, ValueId id);

class NodeExport : public Operands {
 public:
  // Unless it is `named`, none of its nodes gets the layer's name.
  NodeExport(const Node& node, Export& state, bool named)
      : Operands(node, state.graph.types()), state_(state), has_main_(!named) {}

  Export& state() const { return state_; }
  Ref input(int index) const { return has(index) ? value_of(state_, node().inputs[index]) : Ref(); }
  Ref int64_input(int index) const;

  // Adds a node that is named after the layer and the op: "hidden/Relu".
  Ref add(std::string_view op, const Refs& inputs, const Settings& settings = {});

  // Adds the node that does the layer's work. The first such node has the layer's name.
  Refs add_main(std::string_view op, const Refs& inputs, const Settings& settings = {},
                int output_count = 1);

  // Without such a node, the last one gets the name.
  void finish();

  Ref scalar(double number, DType dtype = DType::float32);
  Ref integers(const Integers& values);

  Ref cast(Ref x, DType dtype);
  Ref squeeze(Ref x, const Integers& axes) { return add("Squeeze", {x, integers(axes)}); }
  Ref unsqueeze(Ref x, const Integers& axes);
  Ref reshape(Ref x, const Integers& shape) { return add("Reshape", {x, integers(shape)}); }
  Ref transpose(Ref x, const Integers& axes) { return add("Transpose", {x}, {{"perm", axes}}); }
  Ref swap_last_axes(Ref x, int rank);
  Ref slice(Ref x, int64_t axis, int64_t start, int64_t stop, int64_t step = 1);
  Ref concat(const Refs& parts, int64_t axis);

  // One extent of x as a scalar, and the numbers below a scalar.
  Ref extent(Ref x, int axis);
  Ref count_to(Ref stop);

  // Whether each element of x, which has `rank` axes, is within the lengths that are input
  // `lengths`. It broadcasts with x.
  Ref valid_steps(Ref x, int rank, int lengths, int steps_axis);

  // x, then the function that the attribute "activation" names, if it is set.
  Ref activated(Ref x);

 private:
  Export& state_;
  Ref last_;
  bool has_main_;
};

// Gives the node's outputs.
using Exporter = std::function<Refs(NodeExport&)>;
using Exporters = std::map<std::string_view, Exporter>;

void add_elementwise_exporters(Exporters& table);
void add_image_exporters(Exporters& table);
void add_indexing_exporters(Exporters& table);
void add_layer_exporters(Exporters& table);
void add_noise_exporters(Exporters& table);
void add_quantized_exporters(Exporters& table);
void add_recurrent_exporters(Exporters& table);
void add_sequence_exporters(Exporters& table);
void add_shape_exporters(Exporters& table);

}  // namespace hr::onnx
