#include "graph/schedule/chain.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "graph/ops/strides.hpp"
#include "kernels/expression_builder.hpp"

namespace hr {

const Chain::Link* Chain::find(ValueId id) const {
  const auto found =
      std::ranges::find(links_, id, [](const Link& link) { return link.node->outputs[0]; });
  return found != links_.end() ? &*found : nullptr;
}

// A result of another dtype is converted only as it is stored, but a comparison's is 0 or 1
// already.
bool Chain::stays_in_register(const Link& link) const {
  return values_->dtype(link.node->outputs[0]) == dtype() ||
         link.formula.operation.kind == Operation::Kind::binary;
}

Chain::Operands Chain::operands() const {
  Operands found;
  for (const Link& link : links_) {
    for (const ValueId id : link.operands) {
      if (gives(id)) continue;
      const bool number = dtype() == DType::float32 && graph_->number_in(id).has_value();
      ValueIds& list = number ? found.numbers : found.inputs;
      if (std::ranges::count(list, id) == 0) list.push_back(id);
    }
    const ValueId result = link.node->outputs[0];
    int own_holds = 0;
    for (const Link& reader : links_)
      own_holds += static_cast<int>(std::ranges::count(reader.operands, result));
    if ((*values_)[result].holds > own_holds) found.outputs.push_back(result);
  }
  return found;
}

bool Chain::take_over(const Chain& earlier) {
  if (earlier.shape() != shape() || earlier.dtype() != dtype()) return false;
  for (const Link& link : links_) {
    for (const ValueId id : link.operands) {
      const Link* const source = earlier.find(id);
      if (source != nullptr && !stays_in_register(*source)) return false;
    }
  }
  links_.insert(links_.begin(), earlier.links_.begin(), earlier.links_.end());
  const auto [inputs, numbers, outputs] = operands();
  const bool fits = inputs.size() + outputs.size() <= Expression::kMaxOperands &&
                    links_.size() + numbers.size() <= Expression::kMaxInstructions;
  if (!fits) links_.erase(links_.begin(), links_.begin() + std::ssize(earlier.links_));
  return fits;
}

Schedule::Step Chain::finish() const {
  const auto [inputs, numbers, outputs] = operands();
  Schedule::Step step{.node = links_.front().node, .inputs = inputs, .outputs = outputs};
  if (dtype() == DType::float32) {
    step.narrowable.inputs.set();
    step.narrowable.outputs.set();
  }
  ExpressionBuilder builder(dtype(), shape());
  std::map<ValueId, int> built;
  for (const ValueId id : inputs) {
    built[id] = builder.input(
        ops::broadcast_strides(values_->shape(id), (*values_)[id].view.strides, shape()));
  }
  for (const Link& link : links_) {
    std::vector<int> arguments;
    for (const ValueId id : link.operands) {
      const std::optional<float> number = graph_->number_in(id);
      if (number && !built.contains(id)) built[id] = builder.apply(Operation::constant(*number));
      arguments.push_back(built[id]);
    }
    built[link.node->outputs[0]] = builder.apply(link.formula.operation, arguments);
    note_layers(step.absorbed, step.node->name, *link.node);
  }
  for (const ValueId id : outputs) builder.output(built[id], contiguous_strides(shape()));

  step.launch = [expression = builder.finish(), input_count = inputs.size(),
                 output_count = outputs.size()](const Frame& frame) {
    std::array<Input, Expression::kMaxOperands> from;
    std::array<Output, Expression::kMaxOperands> to;
    for (size_t index = 0; index < input_count; ++index)
      from[index] = frame.in(static_cast<int>(index));
    for (size_t index = 0; index < output_count; ++index)
      to[index] = frame.out(static_cast<int>(index));
    kernel::evaluate(frame, expression, {from.data(), input_count}, {to.data(), output_count});
  };
  return step;
}

}  // namespace hr
