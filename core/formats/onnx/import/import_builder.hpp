// A graph in the making. It knows every value's type, but reads no weights until it is finished.
// So a model is refused before its weights are read, and what only served to compute a constant
// never reaches the graph.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "formats/onnx/import/known_codes.hpp"
#include "formats/onnx/import/tensor_store.hpp"
#include "graph/graph.hpp"
#include "graph/term.hpp"

namespace hr::onnx {

class ImportBuilder : public TermBuilder {
 public:
  // What a value depends on. Each includes those before it.
  enum class Source : uint8_t { constants, parameters, inputs };

  explicit ImportBuilder(TensorStore& store) : store_(store) {}

  ValueId add_input(std::string_view name, const ValueType& type);
  ValueId add_constant(const Tensor& value) override;
  ValueId add_scalar(double number, DType dtype) override;  // It converts one that does not fit.
  ValueId add_stored(TensorMessage tensor);

  // A parameter that starts as `value`, which must not depend on the inputs.
  ValueId add_parameter(std::string_view name, ValueId value);

  // The same, made only once for each `role` of `origin`, so that shared weights stay shared.
  ValueId shared_parameter(ValueId origin, std::string_view role, std::string_view name,
                           FunctionRef<ValueId()> make_value);

  // An export lists its parameters. After `keep_to_list`, the two functions above make no others,
  // and give back the value itself.
  void keep_to_list() { keeps_to_list_ = true; }

  // Made once for each name, and kept even if nothing reads it.
  ValueId add_listed_parameter(const std::string& name, FunctionRef<ValueId()> make_value);

  // Says that `stack` holds these parameters of a recurrent layer. The second gives one's name, or
  // null if no `count` of them were listed.
  void list_members(ValueId stack, std::vector<std::string> names);
  const std::string* listed_member(ValueId stack, int64_t index, int64_t count) const;

  // ---- For quantized models

  using ReadQuantized = std::function<QuantizedTensor()>;

  // A float32 constant. A parameter that starts as it is quantized. `read` adds no values.
  ValueId add_quantized(const Shape& shape, ReadQuantized read);

  // Of such a constant or parameter, and otherwise null.
  const ReadQuantized* quantized(ValueId id) const;

  // Both in one, as `shared_parameter`. What an export lists for `codes` holds for the result.
  ValueId quantized_parameter(ValueId codes, std::string_view role, std::string_view name,
                              const Shape& shape, ReadQuantized read);

  KnownCodes& known_codes() { return known_codes_; }

  // ONNX's, where it is known to be narrower than the dtype, and otherwise the dtype's.
  int64_t element_type(ValueId id) const;
  void set_element_type(ValueId id, int64_t type) { values_[id].element_type = type; }

  // Empty unless the value is one of the file's tensors.
  std::string_view stored_name(ValueId id) const {
    return values_[id].stored != nullptr ? values_[id].stored->name : "";
  }

  // ----

  // An initializer that the exporter computed from torch.zeros, and not only from parameters.
  void mark_from_zeros(ValueId id) { from_zeros_.insert(id); }
  bool is_from_zeros(ValueId id) const { return from_zeros_.contains(id); }

  // Adds a public op. Where its result is a few integers that are already known, that is a
  // constant.
  ValueIds apply_layer(std::string_view op, ValueIds inputs, const Attributes& attributes,
                       const ValueIds& parameters);
  ValueIds apply(std::string_view op, ValueIds inputs, const Attributes& attributes) override {
    return apply_layer(op, std::move(inputs), attributes, {});
  }

  // Names the nodes since the last call. The one that does the work gets `name` itself.
  void name_nodes(std::string_view name, std::string_view scope = {});

  // The others are called "<name>/<op>", or with this "<name>/<label>".
  void label_last_node(std::string_view label) { nodes_.back().name = label; }

  const ValueType& type(ValueId id) const override { return types_[id]; }
  Source source(ValueId id) const { return values_[id].source; }
  bool is_parameter(ValueId id) const { return values_[id].start != kNoValue; }
  const Node* producer(ValueId id) const { return values_[id].producer; }

  // Of a value that does not depend on the inputs. Nothing else refers to the result's memory.
  Tensor evaluate(ValueId id);

  // The graph of the inputs and of what `outputs` need, with its constants folded.
  Graph finish(const NamedValues& outputs);

 private:
  // An input, or else a value with exactly one of the last five members.
  struct Entry {
    Source source = Source::constants;
    std::string name;
    int64_t element_type = 0;
    const Node* producer = nullptr;
    Tensor data;
    const TensorMessage* stored = nullptr;
    ReadQuantized quantized;
    ValueId start = kNoValue;  // A parameter's first value.
  };

  // The values that one is computed from, with their numbers of readers. The order of the ids is
  // one in which they can be computed.
  using Schedule = std::map<ValueId, int>;

  Schedule schedule(ValueId id);  // Counts the work against the limit.
  Tensor compute(ValueId id, Schedule readers);
  ValueId add(Entry entry, const ValueType& type);
  ValueId known_as_constant(ValueId id);
  ValueIds operands_of(ValueId id) const;
  void spend(ValueId id);
  std::vector<bool> find_needed(const NamedValues& outputs) const;

  TensorStore& store_;
  std::deque<TensorMessage> stored_;
  std::vector<Entry> values_;
  ValueTypes types_;
  std::deque<Node> nodes_;
  size_t named_nodes_ = 0;
  std::map<std::pair<ValueId, std::string>, ValueId> shared_parameters_;
  bool keeps_to_list_ = false;
  std::map<std::string, ValueId> listed_parameters_;
  std::map<ValueId, std::vector<std::string>> listed_members_;
  KnownCodes known_codes_;
  std::set<ValueId> from_zeros_;
  int64_t stored_bytes_ = 0;
  int64_t evaluated_bytes_ = 0;
};

}  // namespace hr::onnx
