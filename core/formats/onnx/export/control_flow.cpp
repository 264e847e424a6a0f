#include "formats/onnx/export/control_flow.hpp"

#include "formats/onnx/refused_branch.hpp"

namespace hr::onnx {
namespace {

using BlockExporter = FunctionRef<void(const Block&)>;

Ref as_scalar(NodeExport& op, int input) {
  return op.has(input) && op.rank(input) > 0 ? op.reshape(op.input(input), {}) : op.input(input);
}

// Weights that were stacked by the nodes of one subgraph are out of any other's reach.
Subgraph write_subgraph(Export& state, std::string_view name, FunctionRef<void()> fill) {
  const auto outer_stacks = state.stacked_weights;
  state.document.open_subgraph(name);
  fill();
  state.stacked_weights = outer_stacks;
  return state.document.close_subgraph();
}

// A value of this type, were it not for an index that is out of range.
Ref failing_value(NodeExport& op, const ValueType& type) {
  const Ref index = op.add(
      "Add", {op.cast(as_scalar(op, kBranchCondition), DType::int64), op.scalar(1, DType::int64)});
  const Ref none = op.add("Gather", {op.unsqueeze(op.scalar(0, type.dtype), {0}), index});
  Integers shape;
  for (const int64_t extent : type.shape) shape.push_back(is_known(extent) ? extent : 1);
  return op.add("Expand", {none, op.integers(shape)});
}

void export_branches(const Statement& branches, Export& state, BlockExporter export_block) {
  NodeExport op(*branches.nodes.front(), state, true);
  const auto write_branch = [&](int side, std::string_view name) {
    const auto is_left_out = [&](const Node* node) {
      return node->inputs[kFirstBranch + side] == kNoValue;
    };
    const bool refused = std::ranges::any_of(branches.nodes, is_left_out);
    return write_subgraph(state, refused ? kRefusedBranch : name, [&] {
      if (!refused) export_block(branches.blocks[side]);
      for (const Node* node : branches.nodes) {
        const ValueType& type = state.graph.types()[node->outputs[0]];
        const Ref value =
            refused ? failing_value(op, type) : value_of(state, node->inputs[kFirstBranch + side]);
        state.document.add_subgraph_output(concat(node->name, "/", name), value, type);
      }
    });
  };
  const Settings subgraphs{{"then_branch", write_branch(0, "then")},
                           {"else_branch", write_branch(1, "else")}};
  const Refs results = op.add_main("If", {op.input(kBranchCondition)}, subgraphs,
                                   static_cast<int>(branches.nodes.size()));
  for (size_t index = 0; index < results.size(); ++index) {
    state.values[branches.nodes[index]->outputs[0]] = results[index];
  }
}

void export_loop(const Statement& statement, Export& state, BlockExporter export_block) {
  const Loop loop(statement);
  const ValueTypes& types = state.graph.types();
  Document& document = state.document;
  NodeExport begin(*loop.begin, state, false);
  NodeExport end(*loop.end, state, true);
  // Without a first condition, ONNX ignores the body's.
  Refs inputs{as_scalar(begin, kLoopCount), begin.has(kLoopCondition)
                                                ? as_scalar(begin, kLoopCondition)
                                                : begin.scalar(1, DType::boolean)};
  for (int input = kFirstLoopValue; input < begin.count(); ++input)
    inputs.push_back(begin.input(input));

  const Subgraph body = write_subgraph(state, "body", [&] {
    const std::string& name = loop.begin->name;
    const ValueType flag{DType::boolean};
    state.values[loop.step()] = document.add_subgraph_input(name + "/step", types[loop.step()]);
    const Ref went_on = document.add_subgraph_input(name + "/condition", flag);
    for (const ValueId id : std::span(loop.begin->outputs).subspan(1)) {
      state.values[id] = document.add_subgraph_input(name + "/state", types[id]);
    }
    export_block(statement.blocks[0]);
    document.add_subgraph_output(loop.end->name + "/condition",
                                 loop.can_stop_early() ? as_scalar(end, kLoopCondition) : went_on,
                                 flag);
    for (int input = kFirstLoopValue; input < end.count(); ++input) {
      document.add_subgraph_output(loop.end->name + "/value", end.input(input), end.type(input));
    }
  });
  const Refs results =
      end.add_main("Loop", inputs, {{"body", body}}, static_cast<int>(loop.end->outputs.size()));
  for (size_t index = 0; index < results.size(); ++index) {
    state.values[loop.end->outputs[index]] = results[index];
  }
}

}  // namespace

void export_control_flow(const Statement& statement, Export& state, BlockExporter export_block) {
  if (statement.is_loop()) return export_loop(statement, state, export_block);
  export_branches(statement, state, export_block);
}

}  // namespace hr::onnx
