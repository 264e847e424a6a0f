#include <algorithm>
#include <utility>

#include "formats/onnx/import/control_flow.hpp"
#include "formats/onnx/import/recurrent_loop.hpp"
#include "graph/blocks.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

// What a body gives: the condition, which is absent if it always holds, and end_loop's values.
struct BodyResults {
  Term condition;
  Terms values;
};

using Body = FunctionRef<BodyResults(Term step, const Terms& states)>;

// Adds to `varying` the (state, axis) pairs at which a step may change an extent.
bool find_varying(const Terms& states, const Terms& next, Integers& varying) {
  const size_t before = varying.size();
  for (int64_t state = 0; state < std::ssize(states); ++state) {
    const Shape shape = states[state].shape();
    if (next[state].rank() != shape.rank()) unsupported("a state whose rank changes");
    if (next[state].dtype() != states[state].dtype()) {
      fail(Code::format, "state ", state, " is ", states[state].dtype(), ", but its next value is ",
           next[state].dtype());
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != kUnknown && shape[axis] != next[state].shape()[axis]) {
        varying.insert(varying.end(), {state, axis});
      }
    }
  }
  return varying.size() > before;
}

// The body is imported for the states' first shapes, and again whenever it turns out to change more
// of them. No results, if it has something unsupported.
Terms import_loop(const NodeImport& node, Term count, Term condition, Terms first, Body body) {
  const int64_t own_states = std::ssize(first);
  if (first.empty()) first = {count.scalar(0)};  // A loop needs one.
  Integers varying;
  for (int64_t state = 0; state < own_states; ++state) {
    for (int axis = 0; axis < first[state].rank(); ++axis) {
      if (first[state].shape()[axis] == kUnknown) varying.insert(varying.end(), {state, axis});
    }
  }
  for (;;) {
    Attributes settings = varying.empty() ? Attributes() : Attributes{{"varying", varying}};
    Terms inputs{count, condition};
    inputs.insert(inputs.end(), first.begin(), first.end());
    Terms states = emit_all("begin_loop", inputs, settings);
    node.builder().name_nodes(node.layer_name() + "/begin");
    const Term step = states.front();
    states.erase(states.begin());
    auto [goes_on, values] = body(step, own_states > 0 ? states : Terms());
    if (values.empty() || !all_present(values)) return {};
    if (own_states == 0) values.insert(values.begin(), states.front());
    if (find_varying(states, values, varying)) continue;

    const bool always_starts = !condition || known_element(condition) == 1;
    if (always_starts && !goes_on && known_element(count) > kMostIterations) {
      fail(Code::format, "it would take more than ", kMostIterations, " steps, which is the limit");
    }
    if (Terms layer = as_recurrent_layer(node, step, goes_on, values); !layer.empty()) return layer;
    inputs = {step, goes_on};
    inputs.insert(inputs.end(), values.begin(), values.end());
    settings.set("stacked", std::ssize(values) - std::ssize(states));
    Terms results = emit_all("end_loop", inputs, settings);
    if (own_states == 0) results.erase(results.begin());
    return results;
  }
}

Terms inputs_between(const NodeImport& node, size_t first, size_t last) {
  Terms inputs;
  for (size_t index = first; index < last; ++index) inputs.push_back(node.input(index));
  return inputs;
}

// A Loop's states. Those that are lists become stacked values of the loop, after its others.
class LoopStates {
 public:
  LoopStates(const NodeImport& node, const GraphMessage& body, Sequences& sequences)
      : node_(node),
        body_(body),
        sequences_(sequences),
        first_(inputs_between(node, 2, node.message().inputs.size())) {
    if (first_.size() >= body.outputs.size()) fail(Code::format, "it has more states than outputs");
  }

  Terms first_tensors() const {
    Terms tensors = first_;
    std::erase_if(tensors, [&](Term x) { return sequences_.is_placeholder(x); });
    return tensors;
  }

  // What the body takes, from the tensors' values in a step.
  Terms body_inputs(const Terms& tensors) const {
    Terms inputs;
    for (size_t state = 0, tensor = 0; state < first_.size(); ++state) {
      inputs.push_back(is_list(state) ? sequences_.open_list(node_, first_[state])
                                      : tensors[tensor++]);
      if (!is_list(state) && is_passed_on(state)) inputs.back() = first_[state];
    }
    return inputs;
  }

  // end_loop's values, from the body's outputs after the condition.
  Terms loop_values(const Terms& tensors, const Terms& inputs, const Terms& outputs) const {
    Terms values;
    Terms appended;
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (is_list(index)) {
        appended.push_back(sequences_.appended_to(inputs[index], outputs[index]));
      } else {
        values.push_back(is_passed_on(index) ? tensors[values.size()] : outputs[index]);
      }
    }
    values.insert(values.end(), appended.begin(), appended.end());
    return values;
  }

  // The node's outputs, from end_loop's results.
  Terms outputs(const Terms& results) const {
    Terms outputs;
    size_t list = results.size() - (first_.size() - first_tensors().size());
    for (size_t next = 0; outputs.size() < results.size();) {
      outputs.push_back(is_list(outputs.size()) ? sequences_.list_of_rows(node_, results[list++])
                                                : results[next++]);
    }
    return outputs;
  }

 private:
  bool is_list(size_t state) const {
    return state < first_.size() && sequences_.is_placeholder(first_[state]);
  }

  // TensorFlow passes weights and settings as states. The body reads those as what they are.
  bool is_passed_on(size_t state) const {
    return state < first_.size() && 2 + state < body_.inputs.size() &&
           body_.inputs[2 + state].name == body_.outputs[1 + state].name;
  }

  const NodeImport& node_;
  const GraphMessage& body_;
  Sequences& sequences_;
  Terms first_;
};

Terms loop_rule(const NodeImport& node, Subgraphs& subgraphs) {
  const GraphMessage& graph = subgraph(node, "body", 1 + node.message().outputs.size());
  const LoopStates states(node, graph, subgraphs.sequences());
  const auto constant = [&](double value, DType dtype) {
    return Term(node.builder(), node.builder().add_scalar(value, dtype));
  };
  const Term count =
      node.has_input(0) ? one_element(node.input(0)) : constant(0x1p63, DType::int64);
  const Term condition = one_element(node.optional_input(1));
  const auto body = [&](Term step, const Terms& tensors) {
    Terms inputs{step, constant(1, DType::boolean)};
    // ONNX lets a body declare those two with one axis.
    for (size_t index = 0; index < std::min<size_t>(2, graph.inputs.size()); ++index) {
      const auto& axes = graph.inputs[index].axes;
      if (axes && axes->size() == 1) inputs[index] = unsqueeze(inputs[index], 0);
    }
    const Terms given = states.body_inputs(tensors);
    inputs.insert(inputs.end(), given.begin(), given.end());
    const Terms outputs = subgraphs.import(graph, inputs);
    if (!all_present(outputs)) return BodyResults();
    const Terms values = states.loop_values(tensors, given, {outputs.begin() + 1, outputs.end()});
    require_tensors(subgraphs, values);
    const Term goes_on = one_element(outputs.front());
    const bool can_stop = condition && known_element(goes_on) != 1;
    return BodyResults{can_stop ? goes_on : Term(), values};
  };
  const Terms results = import_loop(node, count, condition, states.first_tensors(), body);
  return results.empty() ? results : states.outputs(results);
}

// One of Scan's lists, which has a number for each of `count` inputs or outputs.
Integers scan_setting(const NodeView& node, std::string_view attribute, size_t count) {
  Integers values = node.integers(attribute, Integers(count));
  if (values.size() != count)
    fail(Code::format, quote(attribute), " must have ", count, " numbers");
  return values;
}

Terms scan_rule(const NodeImport& node, Subgraphs& subgraphs) {
  const size_t inputs = node.message().inputs.size();
  const size_t outputs = node.message().outputs.size();
  const int64_t scanned = node.at("num_scan_inputs").integer();
  if (scanned < 1 || std::cmp_greater(scanned, inputs) || inputs - scanned > outputs) {
    fail(Code::format, "'num_scan_inputs' is ", scanned,
         ", which does not fit its inputs and outputs");
  }
  const size_t states = inputs - scanned;
  const GraphMessage& graph = subgraph(node, "body", outputs);
  const Integers input_axes = scan_setting(node, "scan_input_axes", scanned);
  const Integers input_directions = scan_setting(node, "scan_input_directions", scanned);
  const Integers output_axes = scan_setting(node, "scan_output_axes", outputs - states);
  const Integers output_directions = scan_setting(node, "scan_output_directions", outputs - states);

  Terms sequences = inputs_between(node, states, inputs);
  for (size_t index = 0; index < sequences.size(); ++index) {
    Term& x = sequences[index];
    x = move_axis(x, normalize_axis(input_axes[index], x.rank()), 0);
    if (input_directions[index] != 0) x = flip(x, 0);
    // All must be equally long.
    if (index > 0) x = reshape(x, concatenate({extent(sequences[0], 0), extents(x, 1, x.rank())}));
  }
  Terms results = import_loop(node, one_element(extent(sequences[0], 0)), {},
                              inputs_between(node, 0, states), [&](Term step, Terms given) {
                                for (const Term x : sequences)
                                  given.push_back(emit("take", {x, step}, {{"axis", 0}}));
                                const Terms values = subgraphs.import(graph, given);
                                require_tensors(subgraphs, values);
                                return BodyResults{{}, values};
                              });
  for (size_t index = states; index < results.size(); ++index) {
    Term& y = results[index];
    if (output_directions[index - states] != 0) y = flip(y, 0);
    y = move_axis(y, 0, normalize_axis(output_axes[index - states], y.rank()));
  }
  return results;
}

void check_scan(const NodeView& node, Features& lacking) {
  if (node.opset() < 9) lacking.emplace_back("the batch axis of opset 8");
}

}  // namespace

Rules loop_rules(Subgraphs& subgraphs) {
  return {{"Loop", {"body"}, [&](const NodeImport& node) { return loop_rule(node, subgraphs); }},
          {"Scan",
           {"body", "num_scan_inputs", "scan_input_axes", "scan_input_directions",
            "scan_output_axes", "scan_output_directions"},
           [&](const NodeImport& node) { return scan_rule(node, subgraphs); },
           check_scan}};
}

}  // namespace hr::onnx
