#include "runtime/compiler/convolution_fusion.hpp"

#include <algorithm>
#include <array>

#include "graph/ops/convolution.hpp"
#include "graph/schedule/schedule.hpp"

namespace hr {
namespace {

using Part = ops::ForwardInput;

// By ValueId: the step that reads it, if only one input of one step does and it is no result.
std::vector<Node*> find_lone_readers(const Graph& graph, std::vector<Node>& steps,
                                     const ValueIds& results) {
  const std::vector<int> readers = count_readers(graph, steps, results);
  std::vector<Node*> lone(graph.value_count());
  for (Node& step : steps) {
    for (const ValueId id : read_inputs(step)) {
      if (readers[id] == 1) lone[id] = &step;
    }
  }
  return lone;
}

// `merged` does the work of `parts`, in the place of the last. The others are left without an op.
void replace_steps(std::span<Node* const> parts, Node merged) {
  merged.outputs = parts.back()->outputs;
  merged.absorbed.clear();
  for (Node* part : parts) {
    note_layers(merged.absorbed, merged.name, *part);
    part->op = nullptr;
  }
  *parts.back() = std::move(merged);
}

// ---- Arithmetic

// What `step` combines `images` with, if it does so by `function` and that has one number for each
// of the channels of `conv`. Otherwise kNoValue.
ValueId channel_operand(const Graph& graph, const Node& conv, ValueId images, const Node* step,
                        Binary function) {
  if (step == nullptr || step->op == nullptr || !step->op->formula) return kNoValue;
  const Operation operation = step->op->formula(Operands(*step, graph.types())).operation;
  if (operation.kind != Operation::Kind::binary || operation.binary != function) return kNoValue;
  const ValueId other = step->inputs[step->inputs[0] == images ? 1 : 0];
  const auto& [dtype, shape, symbols] = graph.types()[other];
  const Shape& whole = graph.types()[conv.outputs[0]].shape;
  const int axis = conv.attributes.flag(conv.op->layout_flag) ? whole.rank() - 1 : 1;
  const int own_axis = axis - (whole.rank() - shape.rank());
  const bool fits = dtype == DType::float32 && shape.known() && shape.rank() <= whole.rank() &&
                    shape.count() == whole[axis] &&
                    (whole[axis] == 1 || (own_axis >= 0 && shape[own_axis] == whole[axis]));
  return fits ? other : kNoValue;
}

// ---- Blocks

// What decides whether a layer joins a block.
struct LayerShape {
  LayerShape(const Graph& graph, const Node& step) {
    const Shape& weight = graph.types()[step.inputs[Part::weight]].shape;
    const Attributes& attributes = step.attributes;
    const auto all_are = [&](std::string_view name, int64_t value) {
      return std::ranges::all_of(attributes.integers(name), [=](int64_t n) { return n == value; });
    };
    const int64_t groups = attributes.integer("groups");
    const bool one_tap = weight.count() == weight[0] * weight[1];
    // Each thread reads all the weights for each band, so they have to stay in its cache too.
    constexpr int64_t kMostWeights = 20 << 10;
    const bool suits = weight.rank() == 4 && weight.count() <= kMostWeights;
    depthwise = suits && groups > 1 && weight[0] == groups && weight[1] == 1;
    // Winograd may take the others.
    dense = suits && groups == 1 && (one_tap || !all_are("stride", 1));
    pointwise = dense && one_tap && all_are("stride", 1) &&
                (attributes.has_text("padding") || all_are("padding", 0));
    widening = weight[0] - weight[1];
  }

  bool depthwise;
  bool dense;
  bool pointwise;
  int64_t widening;  // The channels that a pointwise layer gains.
};

// A block ends where its images are narrow again.
bool may_follow(const Graph& graph, std::span<Node* const> block, const Node& step) {
  const LayerShape last(graph, *block.back());
  const LayerShape next(graph, step);
  if (last.depthwise) return next.pointwise;
  if (block.size() > 1) return false;
  return (last.dense && next.depthwise) ||
         (last.pointwise && last.widening > 0 && next.pointwise && next.widening < 0);
}

}  // namespace

void absorb_channel_arithmetic(const Graph& graph, std::vector<Node>& steps,
                               const ValueIds& results) {
  const std::vector<Node*> readers = find_lone_readers(graph, steps, results);
  // A merged step is met again further on. An operand's reader may by then be such a step too.
  for (Node& step : steps) {
    if (step.op == nullptr || !ops::has_convolution_epilogue(step)) continue;
    const ValueId y = step.outputs[0];
    Node* const next = readers[y];
    Node merged = step;
    if (step.inputs[Part::scale] != kNoValue || next == nullptr) continue;
    if (const ValueId bias = channel_operand(graph, step, y, next, Binary::add);
        bias != kNoValue && step.inputs[Part::bias] == kNoValue) {
      merged.inputs[Part::bias] = bias;
      replace_steps(std::array{&step, next}, std::move(merged));
      continue;
    }
    merged.inputs[Part::scale] = channel_operand(graph, step, y, next, Binary::multiply);
    if (merged.inputs[Part::scale] == kNoValue) continue;
    Node* const last = readers[next->outputs[0]];
    merged.inputs[Part::shift] = channel_operand(graph, step, next->outputs[0], last, Binary::add);
    if (merged.inputs[Part::shift] == kNoValue) continue;
    replace_steps(std::array{&step, next, last}, std::move(merged));
  }
  std::erase_if(steps, [](const Node& step) { return step.op == nullptr; });
}

void join_convolution_blocks(const Graph& graph, std::vector<Node>& steps,
                             const ValueIds& results) {
  const std::vector<Node*> readers = find_lone_readers(graph, steps, results);
  for (Node& first : steps) {
    if (!ops::is_plain_convolution(first)) continue;
    std::vector<Node*> block{&first};
    for (;;) {
      const ValueId y = block.back()->outputs[0];
      Node* const next = readers[y];
      if (next == nullptr || !ops::is_plain_convolution(*next) || next->inputs[Part::x] != y ||
          !block.back()->attributes.flag("y_channels_last") ||
          !next->attributes.flag("x_channels_last") || !may_follow(graph, block, *next)) {
        break;
      }
      block.push_back(next);
    }
    if (block.size() > 1) replace_steps(block, ops::convolution_block(block));
  }
  std::erase_if(steps, [](const Node& step) { return step.op == nullptr; });
}

}  // namespace hr
