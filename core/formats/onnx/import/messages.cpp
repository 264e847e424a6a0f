#include "formats/onnx/import/messages.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/error.hpp"
#include "formats/onnx/schema.hpp"
#include "formats/protobuf_reader.hpp"
#include "graph/blocks.hpp"

namespace hr::onnx {
namespace {

using protobuf::Field;
using protobuf::for_each_field;

// Calls `visit` for the fields of one number.
void for_each(std::string_view message, int number, FunctionRef<void(const Field&)> visit) {
  for_each_field(message, [&](const Field& field) {
    if (field.number() == number) visit(field);
  });
}

// Of a field that is not repeated, the last one counts.
std::optional<Field> find(std::string_view message, int number) {
  std::optional<Field> found;
  for_each(message, number, [&](const Field& field) { found = field; });
  return found;
}

std::string_view bytes_in(std::string_view message, int number) {
  const std::optional<Field> field = find(message, number);
  return field ? field->bytes() : std::string_view();
}

int64_t integer_in(std::string_view message, int number) {
  const std::optional<Field> field = find(message, number);
  return field ? field->integer() : 0;
}

int64_t parse_size(std::string_view key, std::string_view text) {
  int64_t size = -1;
  const char* const rest = std::from_chars(text.data(), text.data() + text.size(), size).ptr;
  if (rest != text.data() + text.size() || size < 0) {
    fail(Code::format, "it is corrupt: the ", key, " of some external data is ", quote(text));
  }
  return size;
}

TensorMessage::External parse_external(std::string_view tensor) {
  TensorMessage::External external;
  for_each(tensor, TensorField::external_data, [&](const Field& entry) {
    const std::string_view key = bytes_in(entry.bytes(), EntryField::key);
    const std::string_view value = bytes_in(entry.bytes(), EntryField::value);
    if (key == "location") external.location = value;
    if (key == "offset") external.offset = parse_size(key, value);
    if (key == "length") external.length = parse_size(key, value);
  });
  return external;
}

std::string_view standard_as_empty(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view() : domain;
}

// Empty if there is no such key among the entries of the field `number`.
std::string_view metadata_in(std::string_view message, int number, std::string_view key) {
  std::string_view value;
  for_each(message, number, [&](const Field& entry) {
    if (bytes_in(entry.bytes(), EntryField::key) != key) return;
    value = bytes_in(entry.bytes(), EntryField::value);
  });
  return value;
}

// PyTorch's exporter lists the values from which it has folded one. They are named after their ops.
bool was_folded_from_zeros(std::string_view value) {
  const std::string_view origins =
      metadata_in(value, ValueField::metadata, "pkg.onnxscript.optimizer.folded_from");
  return origins.find("zeros") != std::string_view::npos;
}

// PyTorch's exporter lists the modules that a node is in, and then the node itself:
// "['', 'encoder', 'encoder.0', 'add_3']".
std::string_view innermost_module(std::string_view node) {
  constexpr std::string_view kBetween = "', '";
  std::string_view scopes = metadata_in(node, NodeField::metadata, "pkg.torch.onnx.name_scopes");
  const size_t end = scopes.rfind(kBetween);
  scopes = scopes.substr(0, end != std::string_view::npos ? end : 0);
  return scopes.substr(scopes.rfind('\'') + 1);
}

// Counts what it keeps, because two bytes of a file can ask for a hundred of memory.
class Parser {
 public:
  template <class Item>
  void keep(std::vector<Item>& items, Item item) {
    if (++entries_ > kMostEntries) {
      fail(Code::format, "it has more than ", kMostEntries,
           " nodes, values, attributes and axes, which is the limit");
    }
    items.push_back(std::move(item));
  }

  TensorMessage tensor(std::string_view message) {
    TensorMessage tensor{.message = message};
    int float_fields = 0;
    std::string_view floats;
    for_each_field(message, [&](const Field& field) {
      switch (field.number()) {
        case TensorField::name: tensor.name = field.bytes(); break;
        case TensorField::data_type: tensor.element_type = field.integer(); break;
        case TensorField::raw_data: tensor.raw = field.bytes(); break;
        case TensorField::dims:
          field.for_each_integer([&](int64_t extent) { keep(tensor.extents, extent); });
          break;
        case TensorField::float_data:
          floats = field.fixed_elements(sizeof(float));
          ++float_fields;
          break;
        default: break;
      }
    });
    if (float_fields == 1 && !tensor.raw &&
        tensor.element_type == element_type_of(DType::float32)) {
      tensor.raw = floats;
    }
    if (integer_in(message, TensorField::data_location) != 0) {
      tensor.external = parse_external(message);
    }
    return tensor;
  }

  void graph(std::string_view message, GraphMessage& model) {
    for_each_field(message, [&](const Field& field) {
      switch (field.number()) {
        case GraphField::name: model.name = field.bytes(); break;
        case GraphField::node: keep(model.nodes, node(field.bytes())); break;
        case GraphField::initializer: keep(model.initializers, tensor(field.bytes())); break;
        case GraphField::input: keep(model.inputs, value(field.bytes())); break;
        case GraphField::output: keep(model.outputs, value(field.bytes())); break;
        case GraphField::value_info:
          if (was_folded_from_zeros(field.bytes())) {
            keep(model.from_zeros, bytes_in(field.bytes(), ValueField::name));
          }
          break;
        case GraphField::sparse: model.has_sparse_initializers = true; break;
        default: break;
      }
    });
  }

 private:
  NodeMessage node(std::string_view message) {
    NodeMessage node{.scope = innermost_module(message)};
    for_each_field(message, [&](const Field& field) {
      switch (field.number()) {
        case NodeField::name: node.name = field.bytes(); break;
        case NodeField::op_type: node.op = field.bytes(); break;
        case NodeField::domain: node.domain = standard_as_empty(field.bytes()); break;
        case NodeField::input: keep(node.inputs, field.bytes()); break;
        case NodeField::output: keep(node.outputs, field.bytes()); break;
        case NodeField::attribute: keep(node.attributes, attribute(field.bytes())); break;
        default: break;
      }
    });
    return node;
  }

  AttributeMessage attribute(std::string_view message) {
    AttributeMessage attribute{bytes_in(message, AttributeField::name), message};
    const std::optional<Field> field = find(message, AttributeField::g);
    if (!field) return attribute;
    if (++depth_ > kDeepestNesting) {
      fail(Code::format, "its subgraphs are nested more than ", kDeepestNesting,
           " deep, which is the limit");
    }
    const auto subgraph = std::make_shared<GraphMessage>();
    graph(field->bytes(), *subgraph);
    --depth_;
    attribute.graph = subgraph;
    return attribute;
  }

  ValueMessage value(std::string_view message) {
    ValueMessage value{.name = bytes_in(message, ValueField::name)};
    const std::optional<Field> type =
        find(bytes_in(message, ValueField::type), ValueField::tensor_type);
    if (!type) return value;
    value.is_tensor = true;
    value.element_type = integer_in(type->bytes(), ValueField::elem_type);
    const std::optional<Field> shape = find(type->bytes(), ValueField::shape);
    if (!shape) return value;
    std::vector<ValueMessage::Axis>& axes = value.axes.emplace();
    for_each(shape->bytes(), ValueField::dim, [&](const Field& dim) {
      const std::optional<Field> extent = find(dim.bytes(), ValueField::dim_value);
      keep(axes, {extent ? std::optional(extent->integer()) : std::nullopt,
                  bytes_in(dim.bytes(), ValueField::dim_param)});
    });
    return value;
  }

  int64_t entries_ = 0;
  int depth_ = 0;
};

// An attribute of another type would otherwise read as zero, or as empty.
std::string_view of_kind(const AttributeMessage& attribute, int kind) {
  const int64_t given = integer_in(attribute.message, AttributeField::type);
  if (given != kind && given != 0) {
    fail(Code::format, "the attribute ", quote(attribute.name), " has the wrong type");
  }
  return attribute.message;
}

}  // namespace

int64_t AttributeMessage::integer() const {
  return integer_in(of_kind(*this, AttributeKind::i), AttributeField::i);
}

float AttributeMessage::number() const {
  const std::optional<Field> field = find(of_kind(*this, AttributeKind::f), AttributeField::f);
  return field ? field->float32() : 0;
}

std::string_view AttributeMessage::text() const {
  return bytes_in(of_kind(*this, AttributeKind::s), AttributeField::s);
}

Integers AttributeMessage::integers() const {
  Parser parser;
  Integers values;
  for_each(of_kind(*this, AttributeKind::ints), AttributeField::ints, [&](const Field& field) {
    field.for_each_integer([&](int64_t value) { parser.keep(values, value); });
  });
  return values;
}

std::vector<float> AttributeMessage::numbers() const {
  std::vector<float> values;
  for_each(of_kind(*this, AttributeKind::floats), AttributeField::floats, [&](const Field& field) {
    const std::string_view bytes = field.fixed_elements(sizeof(float));
    for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
      std::memcpy(&values.emplace_back(), &bytes[offset], sizeof(float));
    }
  });
  return values;
}

std::vector<std::string_view> AttributeMessage::texts() const {
  Parser parser;
  std::vector<std::string_view> values;
  for_each(of_kind(*this, AttributeKind::strings), AttributeField::strings,
           [&](const Field& field) { parser.keep(values, field.bytes()); });
  return values;
}

TensorMessage AttributeMessage::tensor() const {
  return Parser().tensor(bytes_in(of_kind(*this, AttributeKind::t), AttributeField::t));
}

ModelMessage parse_model(std::string_view bytes) {
  const std::optional<Field> graph = find(bytes, ModelField::graph);
  if (!graph) fail(Code::format, "it is truncated, or is no ONNX model: it has no graph");
  ModelMessage model;
  bool has_opsets = false;
  for_each(bytes, ModelField::opset_import, [&](const Field& opset) {
    has_opsets = true;
    if (standard_as_empty(bytes_in(opset.bytes(), OpsetField::domain)).empty()) {
      // ONNX binds a node to the highest, if there are several.
      model.opset = std::max(model.opset, integer_in(opset.bytes(), OpsetField::version));
    }
  });
  model.parameter_list = metadata_in(bytes, ModelField::metadata, kParametersKey);
  model.quantized_list = metadata_in(bytes, ModelField::metadata, kQuantizedKey);
  if (!has_opsets) fail(Code::format, "it is truncated or corrupt: it names no opset");
  Parser().graph(graph->bytes(), model);
  return model;
}

}  // namespace hr::onnx
