// How an op describes, as other ops, what it is made of and what its gradient is.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "graph/graph.hpp"
#include "graph/operands.hpp"
#include "graph/term.hpp"
#include "kernels/context.hpp"

namespace hr {

// Appends primitives to the compiler's graph, lowering composite ops on the way.
class Emitter : public TermBuilder {
 public:
  Emitter(Graph& graph, const Backend& backend, bool training, bool differentiating)
      : graph_(graph), backend_(backend), training_(training), differentiating_(differentiating) {}

  Graph& graph() const { return graph_; }
  Layout layout() const { return backend_.layout; }
  bool supports(const KernelTable& kernel) const {
    return kernel.supports(backend_.kind, DType::float32);
  }
  bool training() const { return training_; }
  bool differentiating() const { return differentiating_; }

  // Of the layer that the next nodes belong to.
  void set_layer(std::string name) { layer_ = std::move(name); }

  // Tells apart the steps of the unrolled loops that the next nodes are in. It is 0 outside them.
  uint64_t step_key = 0;

  // Notes that an op would have lowered otherwise, had it known its shapes.
  void ask_for_shapes() { needs_shapes_ = true; }
  bool needs_shapes() const { return needs_shapes_; }

  // `node` gives the op and its attributes; its own inputs and outputs are ignored.
  ValueIds emit(const Node& node, const ValueIds& inputs);

  const ValueType& type(ValueId id) const override { return graph_.types()[id]; }
  ValueId add_constant(const Tensor& value) override { return graph_.add_constant(value); }
  ValueId add_scalar(double x, DType dtype) override { return graph_.add_scalar(x, dtype); }
  ValueIds apply(std::string_view op, ValueIds inputs, const Attributes& attributes) override;

  // Notes that `mean` is a mean over `count` items, which weights it in a mean over batches.
  void set_weight(ValueId mean, ValueId count) { weights_[mean] = count; }
  ValueId weight_of(ValueId mean) const;

  // Notes that a training step is to subtract `step` from a statistic, in all.
  void set_step(ValueId statistic, ValueId step) { steps_[statistic] = step; }
  ValueId step_of(ValueId statistic) const;

  // Whether the next nodes are part of what such an op is lowered to.
  bool is_lowering(const Op& op) const { return std::ranges::count(lowering_, &op) > 0; }

  // Null unless an emitted primitive gives the value.
  const Node* producer(ValueId id) const;

  // Notes that a value does the work of these nodes, and gives the layers that it thereby stands
  // for.
  void note_replaced(ValueId id, std::span<const Node* const> nodes);
  std::vector<std::string> replaced_layers(ValueId id) const;

  // Notes that a value is a transpose that only gives images the API's layout. See layouts.hpp.
  void note_api_layout(ValueId id) { in_api_layout_.insert(id); }
  bool is_in_api_layout(ValueId id) const { return in_api_layout_.contains(id); }

 private:
  bool must_lower(const Operands& node) const;

  Graph& graph_;
  const Backend& backend_;
  bool training_;
  bool differentiating_;
  bool needs_shapes_ = false;
  std::string layer_;
  std::vector<const Op*> lowering_;  // The outermost first.
  std::map<ValueId, ValueId> weights_;
  std::map<ValueId, ValueId> steps_;
  std::map<ValueId, const Node*> producers_;
  std::map<ValueId, std::vector<std::string>> replaced_layers_;
  std::set<ValueId> in_api_layout_;
};

inline Emitter& emitter_of(Term x) { return dynamic_cast<Emitter&>(x.builder()); }
inline Term zeros_like(Term x) { return emit("expand", {x.scalar(0), x}); }

class Lowering : public Operands {
 public:
  Lowering(const Node& node, Emitter& emitter)
      : Operands(node, emitter.graph().types()), emitter_(emitter) {}

  Term input(int index) const { return {emitter_, has(index) ? node().inputs[index] : kNoValue}; }
  Emitter& emitter() const { return emitter_; }

  // For a draw of random numbers; `use` tells the node's draws apart. The output's id is the same
  // whichever outputs or stage are compiled, and so are the numbers.
  int64_t random_stream(int64_t use) const {
    return (use << 32 | node().outputs[0]) ^ static_cast<int64_t>(emitter_.step_key);
  }

 private:
  Emitter& emitter_;
};

class Backprop : public Lowering {
 public:
  // Both are indexed by ValueId.
  Backprop(const Node& node, Emitter& emitter, const std::vector<bool>& wanted, ValueIds& gradients)
      : Lowering(node, emitter), wanted_(wanted), gradients_(gradients) {}

  Term output(int index = 0) const { return {emitter(), node().outputs[index]}; }

  // Absent for an output that the loss does not depend on, which one of several may be.
  Term output_gradient(int index = 0) const { return {emitter(), gradients_[output(index).id()]}; }

  bool wants(int input) const { return has(input) && wanted_[node().inputs[input]]; }

  // Adds to an input's gradient. What is not wanted is dropped, and never computed.
  void give(int input, Term gradient);

  // Takes away what a wanted input has been given so far, for an op that adds to it in place and
  // gives it back. Absent if that is nothing.
  Term take_back(int input) {
    return {emitter(), std::exchange(gradients_[node().inputs[input]], kNoValue)};
  }

 private:
  const std::vector<bool>& wanted_;
  ValueIds& gradients_;
};

// Appends the backward pass of the primitives from `first_node` on, and returns the gradient of
// `loss` for each of `wrt`: kNoValue for one that it does not depend on.
ValueIds differentiate(Emitter& emitter, size_t first_node, ValueId loss, const ValueIds& wrt);

}  // namespace hr
