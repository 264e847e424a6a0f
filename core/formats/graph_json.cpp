#include "formats/graph_json.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "base/error.hpp"
#include "graph/copying.hpp"
#include "graph/custom_op.hpp"

namespace hr {
namespace {

constexpr int64_t kMostEntryFields = 256;  // Of an entry, and of a layer's attributes.

using Kind = json::Value::Kind;

// ---- Writing

void write_extent(int64_t extent, json::Writer& writer) {
  if (is_known(extent)) {
    writer.value(extent);
  } else if (const char* name = extent_name(extent)) {
    require_valid_name(name);
    writer.value(name);
  } else {
    writer.null();
  }
}

void write_attribute(const AttributeValue& value, json::Writer& writer) {
  const auto write = [&]<class Type>(const Type& content) {
    if constexpr (std::same_as<Type, Integers>) {
      writer.array(content);
    } else {
      writer.value(content);
    }
  };
  const auto* number = std::get_if<double>(&value);
  if (number != nullptr && !std::isfinite(*number)) {
    writer.value(std::isnan(*number) ? "nan" : to_string(*number));
  } else {
    std::visit(write, value);
  }
}

void write_ids(std::string_view key, const ValueIds& ids, json::Writer& writer) {
  writer.key(key).begin_array();
  for (const ValueId id : ids) id != kNoValue ? writer.value(id) : writer.null();
  writer.end_array();
}

void write_layer(const Node& node, json::Writer& writer) {
  require_valid_name(node.name);
  const auto [inputs, parameters] = split_inputs(node);
  writer.member("kind", "layer").member("name", node.name).member("op", node.op->name);
  if (!node.scope.empty()) writer.member("scope", node.scope);
  write_ids("inputs", inputs, writer);
  write_ids("parameters", parameters, writer);
  writer.key("attributes").begin_object();
  for (const auto& [name, value] : node.attributes.entries()) {
    write_attribute(value, writer.key(name));
  }
  writer.end_object();
}

void write_quantized(const QuantizedTensor& tensor, json::Writer& writer) {
  writer.key("quantized").begin_object().member("encoding", to_string(tensor.encoding));
  writer.key("shape").array(tensor.shape);
  writer.key("block").array(Shape{tensor.block_rows, tensor.block_columns});
  writer.member("dynamic", int64_t{tensor.dynamic ? 1 : 0}).end_object();
}

void write_leaf(const Value& value, const ValueType& type, json::Writer& writer) {
  if (value.origin == Value::Origin::constant) {
    writer.member("kind", "constant");
  } else if (value.origin == Value::Origin::parameter) {
    writer.member("kind", "parameter").member("name", value.name);
    if (value.frozen) writer.member("frozen", int64_t{1});
    if (value.quantized) write_quantized(*value.quantized, writer);
  } else {
    writer.member("kind", "input").member("name", value.name);
    writer.member("dtype", to_string(type.dtype)).key("shape").begin_array();
    for (const int64_t extent : type.shape) write_extent(extent, writer);
    writer.end_array();
  }
}

// ---- Reading

const Op* find_public_op(std::string_view name) {
  const std::span<const Op> ops = all_ops();
  const auto found = std::ranges::lower_bound(ops, name, {}, &Op::name);
  return found != ops.end() && found->name == name && !found->internal ? &*found : nullptr;
}

const AttributeSpec* find_attribute(const Op& op, std::string_view name) {
  const auto found = std::ranges::find(op.attributes, name, &AttributeSpec::name);
  return found != op.attributes.end() ? &*found : nullptr;
}

int64_t read_extent(const json::Value& value) {
  if (value.kind() == Kind::null) return kUnknown;
  if (value.kind() == Kind::string) {
    require_valid_name(value.string());
    return named_extent(value.string());
  }
  if (value.integer() < 0) fail(Code::format, "the extent ", value.integer(), " is negative");
  return value.integer();
}

ValueType read_type(const json::Object& entry) {
  ValueType type{dtype_from_name(entry.at("dtype").string())};
  for (const json::Value& extent : entry.at("shape").array(kMaxRank)) {
    type.shape.push_back(read_extent(extent));
  }
  return type;
}

double read_number(const json::Value& value) {
  using Limits = std::numeric_limits<double>;
  const std::string word = value.kind() == Kind::string ? value.string() : "";
  if (word == "inf") return Limits::infinity();
  if (word == "-inf") return -Limits::infinity();
  return word == "nan" ? Limits::quiet_NaN() : value.number();
}

AttributeValue read_attribute(const json::Value& value, const AttributeSpec* spec) {
  if (spec != nullptr && spec->type == AttributeType::number) return read_number(value);
  if (value.kind() == Kind::string) return value.string();
  if (value.kind() != Kind::array) return value.integer();
  Integers integers;
  for (const json::Value& item : value.array(kMostValues)) integers.push_back(item.integer());
  return integers;
}

ValueId read_id(const json::Value& value, const Graph& graph) {
  const int64_t id = value.integer();
  if (id < 0 || id >= graph.value_count()) {
    fail(Code::format, "it refers to value ", id, ", but only ", graph.value_count(),
         " come before it");
  }
  return static_cast<ValueId>(id);
}

ValueIds read_ids(const json::Value& list, const Graph& graph) {
  ValueIds ids;
  for (const json::Value& item : list.array(kMostValues)) {
    ids.push_back(item.kind() != Kind::null ? read_id(item, graph) : kNoValue);
  }
  return ids;
}

void read_layer(const json::Object& entry, Graph& graph) {
  const Op& op = find_op(entry.at("op").string());
  OpCall call{op.name, entry.at("name").string(), read_ids(entry.at("inputs"), graph)};
  if (const auto scope = entry.find("scope")) call.scope = scope->string();
  for (const auto& [name, value] : entry.at("attributes").object(kMostEntryFields)) {
    call.attributes.set(name, read_attribute(value, find_attribute(op, name)));
  }
  graph.apply_with_parameters(call, read_ids(entry.at("parameters"), graph));
}

// Still without its tensors.
QuantizedTensor read_quantized(const json::Object& fields) {
  const std::string name = fields.at("encoding").string();
  const std::optional<Encoding> encoding = find_encoding(name);
  if (!encoding) fail(Code::format, "there is no encoding ", quote(name));
  QuantizedTensor tensor{.encoding = *encoding, .dynamic = fields.at("dynamic").integer() != 0};
  for (const json::Value& extent : fields.at("shape").array(kMaxRank))
    tensor.shape.push_back(extent.integer());
  const std::vector<json::Value> block = fields.at("block").array(2);
  if (block.size() != 2) fail(Code::format, "a block needs two extents");
  tensor.block_rows = block[0].integer();
  tensor.block_columns = block[1].integer();
  return tensor;
}

ValueId read_parameter(const json::Object& entry, const StoredValues& stored, Graph& graph) {
  const std::string name = entry.at("name").string();
  const std::optional<json::Value> fields = entry.find("quantized");
  if (!fields) return graph.adopt_parameter(name, stored.parameter(name));
  const auto tensor =
      std::make_shared<QuantizedTensor>(read_quantized(fields->object(kMostEntryFields)));
  with_context([&] { return quote(name); },
               [&] {
                 stored.fill(name, graph.value_count(), *tensor);
                 tensor->validate();
               });
  return graph.adopt_parameter(name, tensor);
}

void require_within_limit(const Graph& graph) {
  if (graph.value_count() <= kMostValues) return;
  fail(Code::format, "the graph has more values than the limit of ", kMostValues);
}

}  // namespace

void write_graph(const Graph& graph, json::Writer& writer) {
  require_within_limit(graph);
  require_no_custom_op(graph);
  writer.key("entries").begin_array();
  walk(
      graph,
      [&](ValueId id) {
        write_leaf(graph.value(id), graph.types()[id], writer.begin_object());
        writer.end_object();
      },
      [&](const Node& node) {
        write_layer(node, writer.begin_object());
        writer.end_object();
      });
  writer.end_array().key("outputs").begin_array();
  for (const auto& [name, id] : graph.outputs()) {
    writer.begin_object().member("name", name).member("value", id).end_object();
  }
  writer.end_array();
  if (!graph.defaulted_inputs().empty()) {
    writer.key("defaulted_inputs").array(graph.defaulted_inputs());
  }
}

std::vector<std::string> find_unsupported(const json::Object& document) {
  std::set<std::string> unsupported;
  for (const json::Value& item : document.at("entries").array(kMostValues)) {
    const json::Object entry = item.object(kMostEntryFields);
    if (entry.at("kind").string() != "layer") continue;
    const std::string name = entry.at("op").string();
    const Op* op = find_public_op(name);
    if (op == nullptr) {
      unsupported.insert(concat("the op ", quote(name)));
      continue;
    }
    for (const auto& [key, value] : entry.at("attributes").object(kMostEntryFields)) {
      if (find_attribute(*op, key) != nullptr) continue;
      unsupported.insert(concat("the attribute ", quote(key), " of ", name));
    }
  }
  return {unsupported.begin(), unsupported.end()};
}

Graph read_graph(const json::Object& document, const StoredValues& stored) {
  Graph graph;
  for (const json::Value& item : document.at("entries").array(kMostValues)) {
    const json::Object entry = item.object(kMostEntryFields);
    if (const std::string kind = entry.at("kind").string(); kind == "layer") {
      read_layer(entry, graph);
    } else if (kind == "input") {
      graph.add_input(entry.at("name").string(), read_type(entry));
    } else if (kind == "parameter") {
      const ValueId id = read_parameter(entry, stored, graph);
      if (const auto frozen = entry.find("frozen"); frozen && frozen->integer() != 0) {
        graph.freeze(id);
      }
    } else if (kind == "constant") {
      graph.adopt_constant(stored.constant(graph.value_count()));
    } else {
      fail(Code::format, "there is no kind of entry ", quote(kind));
    }
    require_within_limit(graph);
  }
  for (const json::Value& item : document.at("outputs").array(kMostValues)) {
    const json::Object output = item.object(kMostEntryFields);
    graph.add_output(output.at("name").string(), read_id(output.at("value"), graph));
  }
  if (graph.outputs().empty()) fail(Code::format, "it has no outputs");
  if (const std::optional<json::Value> names = document.find("defaulted_inputs")) {
    for (const json::Value& name : names->array(kMostValues)) {
      graph.add_defaulted_input(name.string());
    }
  }
  return graph;
}

}  // namespace hr
