#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.hpp"
#include "graph/node.hpp"
#include "graph/op.hpp"

namespace hr {

struct NamedValue {
  std::string name;
  ValueId id;
};

// In the order in which they were added, and indexed by name.
class NamedValues {
 public:
  void push_back(const NamedValue& value) {
    values_.push_back(value);
    ids_.emplace(value.name, value.id);
  }

  void pop_from(ValueId first) {
    for (; !empty() && values_.back().id >= first; values_.pop_back())
      ids_.erase(values_.back().name);
  }

  // kNoValue if there is none of that name.
  ValueId find(std::string_view name) const {
    const auto found = ids_.find(name);
    return found != ids_.end() ? found->second : kNoValue;
  }

  bool empty() const { return values_.empty(); }
  size_t size() const { return values_.size(); }
  const NamedValue& operator[](size_t index) const { return values_[index]; }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }

 private:
  std::vector<NamedValue> values_;
  std::map<std::string, ValueId, std::less<>> ids_;
};

// `kind` is for the message: "output".
ValueId require_named(const NamedValues& values, std::string_view name, std::string_view kind);

// Names have 1 to 1024 bytes of UTF-8, without NUL.
void require_valid_name(std::string_view name);

struct OpCall {
  std::string_view op;
  std::optional<std::string> name;
  ValueIds inputs;
  Attributes attributes;
  bool reuse = false;
  std::string scope;  // As in Node.
};

// A network, built by appending, so that its nodes are always in an order in which they can run.
// A refused call leaves it as it was. No two layers have one name.
class Graph {
 public:
  ValueId add_input(std::string_view name, const ValueType& type);
  ValueId add_parameter(std::string_view name, const Shape& shape, Initializer initializer);
  ValueId add_parameter(std::string_view name, const Tensor& value);
  ValueId add_constant(const Tensor& value);
  ValueId add_scalar(double number, DType dtype);
  ValueIds apply(const OpCall& call);
  void add_output(std::string_view name, ValueId value);

  // Until the matching pop, "<name>." goes before the name of each layer that is added, and so
  // before those of its parameters. Other parameters are added under their full names.
  void push_scope(std::string_view name);
  void pop_scope();
  std::string scoped(std::string_view name) const;

  // Looks in the innermost scope first, and then in each one around it.
  ValueId require_visible_parameter(std::string_view name) const;

  // Models then draw the parameter's first values, even if it was given some.
  void set_initializer(ValueId parameter, const Initializer& initializer);

  void freeze(ValueId parameter) { values_[parameter].frozen = true; }

  // For an attribute that affects neither the node's types nor its parameters.
  void set_attribute(size_t node, std::string_view name, AttributeValue value);

  // Runs `build`, which adds values and layers, but no outputs. If it throws, they are removed.
  void add_atomically(FunctionRef<void()> build);

  // For loaders: these share `value` instead of copying it. It is on the host, and nobody writes it
  // afterwards. A parameter that is not float32 is still converted.
  ValueId adopt_parameter(std::string_view name, const Tensor& value);
  ValueId adopt_parameter(std::string_view name, std::shared_ptr<const QuantizedTensor> value);
  ValueId adopt_constant(const Tensor& value);

  // As `apply`, but the layer creates no parameters. `parameters` become its last
  // inputs, and are any float32 values of the shapes, and in the order, that the op lists.
  ValueIds apply_with_parameters(const OpCall& call, const ValueIds& parameters);

  // For loaders: the file lets callers replace the value `name`, but this graph has its default
  // built in. A call that gives it is refused, where another unknown input would be ignored.
  void add_defaulted_input(std::string name) { defaulted_inputs_.insert(std::move(name)); }

  // Gives a parameter other first values, or none, and returns those that it had.
  Tensor exchange_data(ValueId parameter, Tensor data);

  // Gives a parameter these values, in place of any others.
  void set_quantized(ValueId parameter, std::shared_ptr<const QuantizedTensor> value);

  // For the compiler: takes internal ops, leaves the name unchecked, and creates no parameters.
  ValueIds append(const Op& op, std::string name, ValueIds inputs, const Attributes& attributes);

  // For the compiler: replaces the types with those that the values have in one call.
  void specialize(ValueTypes types) { types_ = std::move(types); }

  // References to values and nodes last as long as the graph.
  const Value& value(ValueId id) const { return values_[id]; }
  const std::deque<Node>& nodes() const { return nodes_; }
  ValueId value_count() const { return static_cast<ValueId>(values_.size()); }
  const ValueTypes& types() const { return types_; }
  const NamedValues& inputs() const { return inputs_; }
  const std::set<std::string>& defaulted_inputs() const { return defaulted_inputs_; }
  const NamedValues& parameters() const { return parameters_; }
  NamedValues trainable_parameters() const;  // Those that are no statistics.
  NamedValues unfrozen_parameters() const;   // Of those, the ones that are trained by default.
  const NamedValues& outputs() const { return outputs_; }

  // The value, if it is a float32 constant without axes. Any id is safe.
  std::optional<float> number_in(ValueId id) const;

  ValueId find_parameter(std::string_view name) const { return parameters_.find(name); }
  void require_not_defaulted(const std::string& input) const;
  bool is_quantized() const;
  bool has_layer(std::string_view name) const { return layer_uses_.contains(name); }

 private:
  ValueId add_value(Value value, const ValueType& type);
  ValueId add_named(NamedValues& list, Value value, const ValueType& type);
  ValueIds add_node(Node node, const ValueTypes& output_types);
  void mark_statistic(ValueId id);
  void require_free(std::string_view name) const;
  Node start_layer(const OpCall& call);
  ValueIds finish_layer(Node node, const ValueTypes& output_types);
  std::string layer_name(const OpCall& call);
  void attach_parameters(Node& node, bool reuse);

  std::deque<Value> values_;
  ValueTypes types_;
  std::deque<Node> nodes_;
  NamedValues inputs_;
  NamedValues parameters_;
  NamedValues outputs_;
  std::set<std::string> defaulted_inputs_;
  ValueIds statistics_;  // In the order in which they became that.
  std::map<std::string, int, std::less<>> layer_uses_;
  std::map<std::string, int, std::less<>> next_numbers_;  // By scoped op: lower ones are taken.
  std::vector<std::string> prefixes_;                     // Of the open scopes: "a.", "a.b.".
};

// The nodes that `roots` are computed by, in their order.
std::vector<const Node*> nodes_needed_for(const Graph& graph, const ValueIds& roots);

}  // namespace hr
