// A graph in the making. It knows every value's type, but reads no weights until it is finished.
// So a model is refused before its weights are read, and what only served to compute a constant
// never reaches the graph.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "formats/onnx/import/tensor_store.hpp"
#include "graph/graph.hpp"

namespace hr::onnx {

class Draft {
 public:
  // What a value depends on. Each includes those before it.
  enum class Source : uint8_t { constants, parameters, inputs };

  explicit Draft(TensorStore& store) : store_(store) {}

  ValueId add_input(std::string_view name, const ValueType& type);
  ValueId add_constant(const Tensor& value);
  ValueId add_stored(TensorMessage tensor);

  // A parameter that starts as `value`, which must not depend on the inputs.
  ValueId add_parameter(std::string_view name, ValueId value);

  // The same, made only once for each `role` of `origin`, so that shared weights stay shared.
  ValueId shared_parameter(ValueId origin, std::string_view role, std::string_view name,
                           FunctionRef<ValueId()> make_value);

  // Adds a public op. Where its result is a few integers that are already known, that is a
  // constant.
  ValueIds apply(std::string_view op, ValueIds inputs, const Attributes& attributes,
                 const ValueIds& parameters = {});

  // Names the nodes since the last call. The one that does the work gets `name` itself.
  void name_nodes(std::string_view name);

  const ValueType& type(ValueId id) const { return types_[id]; }
  Source source(ValueId id) const { return values_[id].source; }
  bool is_parameter(ValueId id) const { return values_[id].start != kNoValue; }
  const Node* producer(ValueId id) const { return values_[id].producer; }

  // Of a value that does not depend on the inputs. Nothing else refers to the result's memory.
  Tensor evaluate(ValueId id);

  // The graph of the inputs and of what `outputs` need, with its constants folded.
  Graph finish(const NamedValues& outputs);

 private:
  // An input, or else a value with exactly one of the last four members.
  struct Entry {
    Source source = Source::constants;
    std::string name;
    const Node* producer = nullptr;
    Tensor data;
    const TensorMessage* stored = nullptr;
    ValueId start = kNoValue;  // A parameter's first value.
  };

  ValueId add(Entry entry, const ValueType& type);
  ValueId known_as_constant(ValueId id);
  ValueIds operands_of(ValueId id) const;
  void spend(const ValueType& type);
  std::vector<bool> find_needed(const NamedValues& outputs) const;

  TensorStore& store_;
  std::deque<TensorMessage> stored_;
  std::vector<Entry> values_;
  ValueTypes types_;
  std::deque<Node> nodes_;
  size_t named_nodes_ = 0;
  std::map<std::pair<ValueId, std::string>, ValueId> shared_parameters_;
  int64_t stored_bytes_ = 0;
  int64_t evaluated_bytes_ = 0;
};

}  // namespace hr::onnx
