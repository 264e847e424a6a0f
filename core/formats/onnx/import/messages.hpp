// The parts of an ONNX file that import reads. All views are of the file's bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/attributes.hpp"

namespace hr::onnx {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 29;

// Of nodes, initializers, inputs, outputs, attributes, axes and names, all together.
inline constexpr int64_t kMostEntries = 1 << 20;

struct TensorMessage {
  struct External {
    std::string_view location;
    int64_t offset = 0;
    std::optional<int64_t> length;
  };

  std::string_view name;
  int64_t element_type = 0;
  Integers extents;
  std::optional<std::string_view> raw;  // The elements, if they lie together as they do in memory.
  std::optional<External> external;
  std::string_view message;  // Otherwise its typed fields have them.
};

struct GraphMessage;

// Its value is decoded when an op asks for it, unless it is a graph.
struct AttributeMessage {
  std::string_view name;
  std::string_view message;
  std::shared_ptr<const GraphMessage> graph;

  int64_t integer() const;
  float number() const;
  std::string_view text() const;
  Integers integers() const;
  std::vector<float> numbers() const;
  std::vector<std::string_view> texts() const;
  TensorMessage tensor() const;
};

struct NodeMessage {
  std::string_view name;
  std::string_view op;
  std::string_view domain;                // Empty for the standard one.
  std::vector<std::string_view> inputs;   // An empty name stands for one that is left out.
  std::vector<std::string_view> outputs;  // The same.
  std::vector<AttributeMessage> attributes;
  std::string_view scope;  // As in Node.
};

struct ValueMessage {
  struct Axis {
    std::optional<int64_t> extent;
    std::string_view name;
  };

  std::string_view name;
  bool is_tensor = false;
  int64_t element_type = 0;
  std::optional<std::vector<Axis>> axes;
};

struct GraphMessage {
  std::string_view name;
  std::vector<NodeMessage> nodes;
  std::vector<TensorMessage> initializers;
  bool has_sparse_initializers = false;
  std::vector<ValueMessage> inputs;
  std::vector<ValueMessage> outputs;
  std::vector<std::string_view> from_zeros;  // Values that the exporter computed from torch.zeros.
};

struct ModelMessage : GraphMessage {
  int64_t opset = 0;                // Of the standard domain.
  std::string_view parameter_list;  // See kParametersKey. Empty in other exporters' files.
  std::string_view quantized_list;  // See kQuantizedKey.
};

ModelMessage parse_model(std::string_view bytes);

}  // namespace hr::onnx
