#include "runtime/compiler/convolution_fusion.hpp"

#include <algorithm>
#include <array>

#include "graph/extents.hpp"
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
  merged.outputs[0] = parts.back()->outputs[0];
  merged.absorbed.clear();
  for (Node* part : parts) {
    note_layers(merged.absorbed, merged.name, *part);
    part->op = nullptr;
  }
  *parts.back() = std::move(merged);
}

bool computes_binary(Binary function, const Graph& graph, const Node* step) {
  if (step == nullptr || step->op == nullptr || !step->op->formula) return false;
  const Operation operation = step->op->formula(Operands(*step, graph.types())).operation;
  return operation.kind == Operation::Kind::binary && operation.binary == function;
}

// ---- Arithmetic

// What `step` combines `images` with, if it does so by `function` and that has one number for each
// of the channels of `conv`. Otherwise kNoValue.
ValueId channel_operand(const Graph& graph, const Node& conv, ValueId images, const Node* step,
                        Binary function) {
  if (!computes_binary(function, graph, step)) return kNoValue;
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
    const bool images = weight.rank() == 4;
    // Each thread reads all the weights for each band, so they have to stay in its cache too.
    constexpr int64_t kMostWeights = 80 << 10;
    small = weight.count() <= kMostWeights;
    depthwise = images && groups > 1 && weight[0] == groups && weight[1] == 1;
    // Winograd may take the others.
    dense = images && groups == 1 && (one_tap || !all_are("stride", 1));
    pointwise = dense && one_tap && all_are("stride", 1) &&
                (attributes.has_text("padding") || all_are("padding", 0));
    widening = weight[0] - weight[1];
  }

  bool suits_bands() const { return depthwise || (dense && small); }

  bool small;
  bool depthwise;
  bool dense;
  bool pointwise;
  int64_t widening;  // The channels that a pointwise layer gains.
};

// A block ends where its images are narrow again.
bool may_follow(const Graph& graph, std::span<Node* const> block, const Node& step) {
  const LayerShape last(graph, *block.back());
  const LayerShape next(graph, step);
  if (!last.suits_bands() || !next.suits_bands()) return false;
  if (last.depthwise) return next.pointwise;
  if (block.size() > 1) return false;
  return (last.dense && next.depthwise) ||
         (last.pointwise && last.widening > 0 && next.pointwise && next.widening < 0);
}

// The layers that begin with `first`.
std::vector<Node*> find_block(const Graph& graph, Node& first, std::span<Node* const> readers) {
  std::vector<Node*> block{&first};
  for (;;) {
    const ValueId y = block.back()->outputs[0];
    Node* const next = readers[y];
    if (next == nullptr || !ops::is_plain_convolution(*next) || next->inputs[Part::x] != y ||
        !block.back()->attributes.flag("y_channels_last") ||
        !next->attributes.flag("x_channels_last") || !may_follow(graph, block, *next)) {
      return block;
    }
    block.push_back(next);
  }
}

// ---- Squeeze-and-excite

// By ValueId: a step that takes the mean of each channel of these channels-last images.
std::vector<Node*> find_means(const Graph& graph, std::vector<Node>& steps) {
  const Op* const mean = &find_op("mean");
  std::vector<Node*> means(graph.value_count());
  for (Node& step : steps) {
    if (step.op == mean && step.attributes.has("axis") &&
        step.attributes.integers("axis") == Integers{1, 2}) {
      means[step.inputs[0]] = &step;
    }
  }
  return means;
}

// If `step` multiplies the input of a 1x1 layer by a number for each image and channel, gives the
// layer the images instead, and returns the numbers. Otherwise kNoValue.
ValueId take_gate(const Graph& graph, const Node* step, Node& layer, EqualShapes* assumed) {
  if (!computes_binary(Binary::multiply, graph, step) || !LayerShape(graph, layer).pointwise ||
      !layer.attributes.flag("x_channels_last")) {
    return kNoValue;
  }
  const ValueId product = step->outputs[0];
  const auto shape = [&](ValueId id) -> const Shape& { return graph.types()[id].shape; };
  const auto is_one_pixel = [](const Shape& x) { return x[1] == 1 && x[2] == 1; };
  for (const int side : {0, 1}) {
    const ValueId images = step->inputs[side];
    const ValueId gate = step->inputs[1 - side];
    if (shape(gate).rank() != 4 || shape(images).rank() != 4 || !is_one_pixel(shape(gate)) ||
        is_one_pixel(shape(images)) || !is_known(shape(gate)[3]) ||
        shape(gate)[3] != shape(images)[3]) {
      continue;
    }
    if (!always_equal(shape(images), shape(product))) {
      if (assumed == nullptr) continue;
      assumed->emplace_back(images, product);
    }
    layer.inputs[Part::x] = images;
    return gate;
  }
  return kNoValue;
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

void join_convolution_blocks(const Graph& graph, std::vector<Node>& steps, const ValueIds& results,
                             EqualShapes* assumed) {
  const std::vector<Node*> readers = find_lone_readers(graph, steps, results);
  const std::vector<Node*> means = find_means(graph, steps);
  std::vector<Node*> producers(graph.value_count());
  for (Node& first : steps) {
    if (first.op == nullptr) continue;
    producers[first.outputs[0]] = &first;
    if (!ops::is_plain_convolution(first)) continue;
    const ValueId x = first.inputs[Part::x];
    Node* const product = readers[x] != nullptr ? producers[x] : nullptr;
    const ValueId gate = take_gate(graph, product, first, assumed);
    std::vector<Node*> parts = find_block(graph, first, readers);
    const Node& last = *parts.back();
    // A pool that is the images' only reader is no squeeze, and keeps its step.
    const bool sums = readers[last.outputs[0]] == nullptr &&
                      last.attributes.flag("y_channels_last") &&
                      LayerShape(graph, last).suits_bands();
    Node* const mean = sums ? means[last.outputs[0]] : nullptr;
    if (parts.size() == 1 && gate == kNoValue && mean == nullptr) continue;
    Node block = ops::convolution_block(parts, gate);
    if (gate != kNoValue) parts.insert(parts.begin(), product);
    if (mean != nullptr) {
      block.outputs.push_back(mean->outputs[0]);
      parts.insert(parts.end() - 1, mean);
    }
    replace_steps(parts, std::move(block));
  }
  std::erase_if(steps, [](const Node& step) { return step.op == nullptr; });
}

}  // namespace hr
