#include "formats/onnx/import/import_builder.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/sizes.hpp"
#include "formats/onnx/schema.hpp"
#include "formats/onnx/unique_names.hpp"
#include "graph/copying.hpp"
#include "graph/evaluate.hpp"
#include "graph/operands.hpp"
#include "graph/symbols.hpp"
#include "tensor/element_cast.hpp"

namespace hr::onnx {
namespace {

constexpr size_t kMostValues = 1 << 18;

// A small file can describe huge constants, or the same work again and again. So folding may make
// this many bytes, which is all that a file can hold, and this many more for each one that is
// stored. A value counts as at least a page.
constexpr int64_t kFoldedBytes = int64_t{2} << 30;
constexpr int64_t kFoldedPerStoredByte = 16;
constexpr int64_t kLeastCost = 4096;

// Their time is not bounded by their sizes, so they are never folded.
bool is_layer(const Op& op) {
  constexpr auto kOthers =
      std::to_array<std::string_view>({"convolve", "linear", "matmul", "local_response_norm"});
  return op.parameters || op.has(Trait::costly) || op.has(Trait::random) ||
         op.has(Trait::counts_rows) || op.name.find("pool") != std::string_view::npos ||
         std::ranges::count(kOthers, op.name) > 0;
}

}  // namespace

ValueId ImportBuilder::add_input(std::string_view name, const ValueType& type) {
  return add({.source = Source::inputs, .name = std::string(name)}, type);
}

ValueId ImportBuilder::add_constant(const Tensor& value) {
  stored_bytes_ += value.bytes();
  return add({.data = value}, constant_type(value));
}

ValueId ImportBuilder::add_scalar(double number, DType dtype) {
  const Tensor tensor = Tensor::empty(dtype, {});
  visit_dtype(dtype, [&]<class Element>(Element) {
    *tensor.data<Element>() = element_cast<Element>(number);
  });
  return add_constant(tensor);
}

ValueId ImportBuilder::add_stored(TensorMessage tensor) {
  const ValueType type = store_.check(tensor);
  stored_bytes_ = checked_add(stored_bytes_, byte_size(type.dtype, type.shape));
  const ValueId id =
      known_as_constant(add({.stored = &stored_.emplace_back(std::move(tensor))}, type));
  if (is_integer(type.dtype)) set_element_type(id, stored_.back().element_type);
  return id;
}

ValueId ImportBuilder::add_quantized(const Shape& shape, ReadQuantized read) {
  return add({.quantized = std::move(read)}, {DType::float32, shape});
}

const ImportBuilder::ReadQuantized* ImportBuilder::quantized(ValueId id) const {
  const Entry& entry = values_[is_parameter(id) ? values_[id].start : id];
  return entry.quantized ? &entry.quantized : nullptr;
}

ValueId ImportBuilder::quantized_parameter(ValueId codes, std::string_view role,
                                           std::string_view name, const Shape& shape,
                                           ReadQuantized read) {
  const auto make = [&] { return add_quantized(shape, std::move(read)); };
  if (const std::string* listed = known_codes_.parameter(codes)) {
    return add_listed_parameter(*listed, make);
  }
  const ValueId id = shared_parameter(codes, role, name, make);
  if (listed_members_.contains(codes)) listed_members_[id] = listed_members_.at(codes);
  return id;
}

int64_t ImportBuilder::element_type(ValueId id) const {
  const int64_t narrow = values_[id].element_type;
  return narrow != 0 ? narrow : element_type_of(types_[id].dtype);
}

ValueId ImportBuilder::add_parameter(std::string_view name, ValueId value) {
  if (keeps_to_list_) return value;
  return add({.source = Source::parameters, .name = plain_name(name), .start = value},
             ValueType(types_[value]));
}

ValueId ImportBuilder::shared_parameter(ValueId origin, std::string_view role,
                                        std::string_view name, FunctionRef<ValueId()> make_value) {
  const std::pair key{origin, std::string(role)};
  const auto found = shared_parameters_.find(key);
  if (found != shared_parameters_.end()) return found->second;
  return shared_parameters_.emplace(key, add_parameter(name, make_value())).first->second;
}

ValueId ImportBuilder::add_listed_parameter(const std::string& name,
                                            FunctionRef<ValueId()> make_value) {
  const auto found = listed_parameters_.find(name);
  if (found != listed_parameters_.end()) return found->second;
  require_valid_name(name);
  const ValueId value = make_value();
  return listed_parameters_[name] =
             add({.source = Source::parameters, .name = name, .start = value},
                 ValueType(types_[value]));
}

void ImportBuilder::list_members(ValueId stack, std::vector<std::string> names) {
  listed_members_[stack] = std::move(names);
}

const std::string* ImportBuilder::listed_member(ValueId stack, int64_t index, int64_t count) const {
  const auto found = listed_members_.find(stack);
  const bool listed = found != listed_members_.end() && std::ssize(found->second) == count;
  return listed ? &found->second[index] : nullptr;
}

ValueIds ImportBuilder::apply_layer(std::string_view op, ValueIds inputs,
                                    const Attributes& attributes, const ValueIds& parameters) {
  Node node{.op = &find_op(op), .inputs = std::move(inputs)};
  node.inputs.resize(std::max(node.inputs.size(), node.op->inputs.size()), kNoValue);
  node.attributes = attributes.completed(node.op->attributes);
  const ValueTypes output_types = output_types_of(node, types_);
  node.inputs.insert(node.inputs.end(), parameters.begin(), parameters.end());

  Source source = is_layer(*node.op) ? Source::inputs : Source::constants;
  for (const ValueId id : node.inputs) {
    if (id != kNoValue) source = std::max(source, values_[id].source);
  }
  Node& kept = nodes_.emplace_back(std::move(node));
  for (const ValueType& type : output_types) {
    kept.outputs.push_back(add({.source = source, .producer = &kept}, type));
  }
  ValueIds results = kept.outputs;
  results[0] = known_as_constant(results[0]);
  return results;
}

void ImportBuilder::name_nodes(std::string_view name, std::string_view scope) {
  const auto fresh = nodes_ | std::views::drop(std::exchange(named_nodes_, nodes_.size()));
  if (fresh.empty()) return;
  const auto layer =
      std::ranges::find_if(fresh, [](const Node& node) { return is_layer(*node.op); });
  const Node* main = layer != fresh.end() ? &*layer : &nodes_.back();
  const std::string stem = plain_name(name);
  for (Node& node : fresh) {
    const std::string_view label = node.name.empty() ? node.op->name : node.name;
    node.name = &node == main ? stem : concat(stem, "/", label);
    if (!scope.empty()) node.scope = plain_name(scope);
  }
}

Tensor ImportBuilder::evaluate(ValueId id) { return compute(id, schedule(id)); }

ImportBuilder::Schedule ImportBuilder::schedule(ValueId id) {
  Schedule readers{{id, 1}};
  for (ValueIds pending{id}; !pending.empty();) {
    const ValueId next = pending.back();
    pending.pop_back();
    spend(next);
    for (const ValueId operand : operands_of(next)) {
      if (operand != kNoValue && readers[operand]++ == 0) pending.push_back(operand);
    }
  }
  return readers;
}

Tensor ImportBuilder::compute(ValueId id, Schedule readers) {
  std::map<ValueId, Tensor> live;
  for (const ValueId next : std::views::keys(readers)) {
    std::vector<Tensor> operands;
    for (const ValueId operand : operands_of(next)) {
      operands.push_back(operand != kNoValue ? live[operand] : Tensor());
      if (operand != kNoValue && --readers.at(operand) == 0) live.erase(operand);
    }
    const Entry& entry = values_[next];
    if (entry.producer != nullptr) {
      live[next] = hr::evaluate(*entry.producer, operands)[next - entry.producer->outputs.front()];
    } else if (entry.quantized) {
      live[next] = widened(entry.quantized());
    } else if (entry.stored != nullptr) {
      live[next] = store_.read(*entry.stored);
    } else {
      live[next] = is_parameter(next) ? operands.front() : entry.data.copy_to(host_device());
    }
  }
  return live[id];
}

Graph ImportBuilder::finish(const NamedValues& outputs) {
  const std::vector<bool> needed = find_needed(outputs);
  // A file that is past the limit is refused before any of this is computed.
  std::map<ValueId, Schedule> schedules;
  for (ValueId id = 0; id < std::ssize(values_); ++id) {
    if (needed[id] && (is_parameter(id) || source(id) == Source::constants)) {
      schedules[id] = schedule(id);
    }
  }
  const auto folded = [&](ValueId id) { return compute(id, std::move(schedules[id])); };
  Graph graph;
  UniqueNames value_names;
  UniqueNames layer_names;
  ValueIds ids(values_.size(), kNoValue);
  const auto in_graph = [&](const ValueIds& imported) {
    ValueIds mapped;
    for (const ValueId id : imported) mapped.push_back(id != kNoValue ? ids[id] : kNoValue);
    return mapped;
  };
  for (ValueId id = 0; id < std::ssize(values_); ++id) {
    if (values_[id].source != Source::inputs || values_[id].producer != nullptr) continue;
    value_names.claim(values_[id].name);
    ids[id] = graph.add_input(values_[id].name, types_[id]);
  }
  for (ValueId id = 0; id < std::ssize(values_); ++id) {
    if (!needed[id] || ids[id] != kNoValue) continue;
    const Entry& entry = values_[id];
    if (is_parameter(id) && quantized(id) != nullptr) {
      ids[id] = graph.adopt_parameter(value_names.claim(entry.name),
                                      std::make_shared<QuantizedTensor>((*quantized(id))()));
    } else if (is_parameter(id)) {
      ids[id] = graph.adopt_parameter(value_names.claim(entry.name), folded(id));
    } else if (entry.source == Source::constants) {
      ids[id] = graph.adopt_constant(folded(id));
    } else {
      const Node& node = *entry.producer;
      const auto [inputs, parameters] = split_inputs(node);
      const ValueIds results =
          graph.apply_with_parameters({node.op->name, layer_names.claim(node.name),
                                       in_graph(inputs), node.attributes, false, node.scope},
                                      in_graph(parameters));
      for (size_t index = 0; index < results.size(); ++index) {
        ids[node.outputs[index]] = results[index];
      }
    }
  }
  for (const auto& [name, id] : outputs) graph.add_output(name, ids[id]);
  return graph;
}

ValueId ImportBuilder::add(Entry entry, const ValueType& type) {
  if (values_.size() == kMostValues) {
    fail(Code::format, "it needs more than ", kMostValues, " values, which is the limit");
  }
  types_.push_back(type);
  values_.push_back(std::move(entry));
  return static_cast<ValueId>(values_.size() - 1);
}

// Shapes may be made of such integers, whichever ops have computed them.
ValueId ImportBuilder::known_as_constant(ValueId id) {
  const ValueType type = types_[id];
  if (type.symbols && std::ranges::all_of(*type.symbols, &Symbol::known)) {
    return add_constant(tensor_of(type));
  }
  const bool computable = can_have_symbols(type) && source(id) == Source::constants;
  return computable ? add_constant(evaluate(id)) : id;
}

ValueIds ImportBuilder::operands_of(ValueId id) const {
  if (const Node* node = producer(id)) return node->inputs;
  return is_parameter(id) ? ValueIds{values_[id].start} : ValueIds{};
}

void ImportBuilder::spend(ValueId id) {
  // A parameter takes over the memory of its first value.
  const int64_t bytes = is_parameter(id) ? 0 : byte_size(types_[id].dtype, types_[id].shape);
  evaluated_bytes_ = checked_add(evaluated_bytes_, std::max(bytes, kLeastCost));
  if ((evaluated_bytes_ - kFoldedBytes) / kFoldedPerStoredByte > stored_bytes_) {
    fail(Code::format, "computing its constants takes more than 2 GiB plus ", kFoldedPerStoredByte,
         " times the size of its tensors, which is the limit");
  }
}

std::vector<bool> ImportBuilder::find_needed(const NamedValues& outputs) const {
  std::vector<bool> needed(values_.size());
  for (const NamedValue& output : outputs) needed[output.id] = true;
  for (const auto& [name, id] : listed_parameters_) needed[id] = true;
  for (auto id = static_cast<ValueId>(values_.size()); id-- > 0;) {
    if (!needed[id] || source(id) == Source::constants || is_parameter(id)) continue;
    for (const ValueId operand : operands_of(id)) {
      if (operand != kNoValue) needed[operand] = true;
    }
  }
  return needed;
}

}  // namespace hr::onnx
