// An ONNX model in the making. It refers to the weights, and copies none of them.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/destination.hpp"
#include "formats/json_writer.hpp"
#include "formats/onnx/unique_names.hpp"
#include "formats/protobuf_writer.hpp"
#include "graph/node.hpp"

namespace hr::onnx {

// A value of a document. Its name may change until that is written. The default one stands for an
// input that is left out.
struct Ref {
  int index = -1;

  explicit operator bool() const { return index >= 0; }
};

using Refs = std::vector<Ref>;
using Bytes = std::span<const std::byte>;

// One of a document's graphs. The default one is the model's own.
struct Subgraph {
  int index = 0;
};

struct Setting {
  std::string_view name;
  std::variant<int64_t, double, std::string, Integers, std::vector<float>, std::vector<std::string>,
               Tensor, Subgraph>
      value;
};

using Settings = std::vector<Setting>;

// An initializer's contents, which may be of a type that tensors lack.
struct Elements {
  int64_t element_type;
  Shape shape;
  Tensor bytes;
};

class Document {
 public:
  // Inputs come first, then the outputs' names and then the parameters', so that those are the
  // ones that stay as given. Layers' names come before any node is added.
  Ref add_input(const std::string& name, const ValueType& type);
  std::string reserve_output(const std::string& name);
  void reserve_parameter(const std::string& name);
  void reserve_layer(const std::string& name) { node_names_.claim(name); }
  void add_output(const std::string& reserved, Ref value, const ValueType& type);

  // Initializers. The second is no parameter.
  Ref add_parameter(const std::string& name, const Elements& elements);
  Ref add_fixed(const std::string& name, const Elements& elements);

  // One that holds the parameters `members`. Its floats are `pieces`, which must outlive this.
  Ref add_stack(const std::string& name, const std::vector<std::string>& members,
                const Shape& shape, std::vector<Bytes> pieces);
  Ref add_stack(const std::string& name, const std::vector<std::string>& members,
                const Elements& elements);

  // See kQuantizedKey.
  void list_as_quantized(Ref initializer) { quantized_.push_back(slots_[initializer.index].name); }

  bool has_parameter(const std::string& name) const { return !unwritten_.contains(name); }

  Refs add_node(std::string_view op, const std::string& name, const Refs& inputs,
                const Settings& settings, int output_count);

  // In the model's own graph, where all subgraphs can read them.
  Ref add_outer_node(std::string_view op, const std::string& name, const Refs& inputs,
                     const Settings& settings);
  Ref add_constant(const Tensor& value);

  // Between these two, nodes go into a new subgraph.
  void open_subgraph(std::string_view name);
  Subgraph close_subgraph();
  Ref add_subgraph_input(const std::string& name, const ValueType& type);
  void add_subgraph_output(const std::string& name, Ref value, const ValueType& type);

  // Gives a layer's reserved name to the node that gives `value`, and names its outputs afresh.
  void rename_producer(Ref value, const std::string& layer);

  // Every op is written in a form that all opsets from the oldest on agree on.
  void require_opset(int64_t version) { opset_ = std::max(opset_, version); }

  void write(Destination& destination) const;

 private:
  static constexpr int64_t kOldestOpset = 18;

  struct Slot {
    std::string name;
    int producer = -1;  // -1 once the name is part of the model's interface, or if no node has it.
  };

  struct Step {
    std::string_view op;
    std::string name;
    Refs inputs;
    Refs outputs;
    protobuf::Writer attributes;
    std::vector<std::pair<std::string_view, Subgraph>> subgraphs;  // Attributes too.
  };

  struct Scope {
    std::string_view name;
    int parent = 0;
    std::vector<int> steps;
    protobuf::Writer interface;  // Its inputs and outputs.
  };

  struct Initializer {
    protobuf::Writer head;  // All of the graph's field but the pieces.
    std::vector<Bytes> pieces;
  };

  Ref add_slot(const std::string& name, int producer = -1);
  std::string list_stack(const std::string& name, const std::vector<std::string>& members);
  Ref add_initializer(const std::string& reserved, const Elements& elements);
  Ref add_initializer(const std::string& reserved, int64_t element_type, const Shape& shape,
                      std::vector<Bytes> pieces);
  protobuf::Writer encode(const Step& step) const;
  protobuf::Writer encode(const Scope& scope) const;

  int64_t opset_ = kOldestOpset;
  UniqueNames value_names_;
  UniqueNames node_names_;
  std::map<std::string, std::string> unwritten_;  // Parameters, with their reserved names.
  json::Writer parameter_list_ = json::Writer().begin_object();  // Not yet closed.
  std::vector<std::string> quantized_;
  std::vector<Tensor> held_;  // What the initializers' pieces lie in.
  std::vector<Slot> slots_;
  std::vector<Step> steps_;
  std::vector<Initializer> initializers_;
  std::vector<Scope> scopes_{{"headrace"}};
  int open_ = 0;  // The scope that gets new nodes.
};

}  // namespace hr::onnx
