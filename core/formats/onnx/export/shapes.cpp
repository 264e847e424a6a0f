// Ops that move elements, and shapes as values.
#include <algorithm>

#include "formats/onnx/export/node_export.hpp"
#include "graph/ops/families.hpp"

namespace hr::onnx {
namespace {

Refs flatten(NodeExport& op) {
  const Ref x = op.input(0);
  const int first = op.axis("start_axis", op.rank(0));
  const int end = op.axis("end_axis", op.rank(0)) + 1;
  if (first == 1 && end == op.rank(0)) return {op.add("Flatten", {x})};
  const Shape rest = op.output_shape().axes(first, op.output_shape().rank());
  if (rest.known() && rest.count() > 0) {
    Integers shape(first);
    shape.insert(shape.end(), rest.begin(), rest.end());
    return {op.reshape(x, shape)};
  }
  const Ref merged = op.add("ReduceProd", {op.add("Shape", {x}, {{"start", first}, {"end", end}})});
  const Ref shape = op.concat(
      {op.add("Shape", {x}, {{"end", first}}), merged, op.add("Shape", {x}, {{"start", end}})}, 0);
  return {op.add("Reshape", {x, shape}, {{"allowzero", 1}})};
}

Refs transpose(NodeExport& op) {
  return {op.rank(0) > 0 ? op.transpose(op.input(0), ops::permutation(op)) : op.input(0)};
}

Refs concat(NodeExport& op) {
  Refs parts;
  for (int input = 0; input < op.count(); ++input) parts.push_back(op.input(input));
  return {op.concat(parts, op.axis("axis", op.rank(0)))};
}

// ONNX's Split cannot leave a part empty unless it is given the sizes.
Refs split(NodeExport& op) {
  const int axis = op.axis("axis", op.rank(0));
  const auto count = static_cast<int>(op.node().outputs.size());
  Integers sizes;
  for (int part = 0; part < count; ++part) sizes.push_back(op.output_shape(part)[axis]);
  if (is_known(sizes.front())) {
    return op.add_main("Split", {op.input(0), op.integers(sizes)}, {{"axis", axis}}, count);
  }
  const Ref whole = op.add("Shape", {op.input(0)}, {{"start", axis}, {"end", axis + 1}});
  const Ref each =
      op.add("Div", {op.add("Add", {whole, op.integers({count - 1})}), op.integers({count})});
  Refs parts;
  for (Ref start = op.integers({0}); std::ssize(parts) < count;) {
    const Ref stop = op.add("Add", {start, each});
    parts.push_back(op.add("Slice", {op.input(0), start, stop, op.integers({axis})}));
    start = stop;
  }
  return parts;
}

// Going backward, ONNX treats a start before the first element otherwise than Python does. So such
// a slice goes forward through the reversed axis, where position p is -1 - p.
Ref reversed(NodeExport& op) {
  return op.slice(op.input(0), op.axis("axis", op.rank(0)), -1, INT64_MIN, -1);
}

int64_t forward_step(const NodeExport& op) {
  return std::abs(std::max(op.attributes().integer("step"), -INT64_MAX));
}

Refs slice(NodeExport& op) {
  const Attributes& attributes = op.attributes();
  const bool backward = attributes.integer("step") < 0;
  const auto bound = [&](std::string_view name, int64_t absent) {
    if (!attributes.has(name)) return absent;
    return backward ? -1 - attributes.integer(name) : attributes.integer(name);
  };
  return {op.slice(backward ? reversed(op) : op.input(0), op.axis("axis", op.rank(0)),
                   bound("start", 0), bound("stop", INT64_MAX), forward_step(op))};
}

Refs dynamic_slice(NodeExport& op) {
  const bool backward = op.attributes().integer("step") < 0;
  const auto bound = [&](int input) {
    const Ref position = op.reshape(op.int64_input(input), {1});
    return backward ? op.add("Sub", {op.integers({-1}), position}) : position;
  };
  return {op.add("Slice",
                 {backward ? reversed(op) : op.input(0), bound(1), bound(2),
                  op.integers({op.axis("axis", op.rank(0))}), op.integers({forward_step(op)})})};
}

// It adds before it crops, so that a margin is made from the whole axis.
Refs pad(NodeExport& op) {
  const Attributes& attributes = op.attributes();
  const int rank = op.rank(0);
  Integers pairs = attributes.integers("padding");
  pairs.insert(pairs.begin(), size_t{2} * rank - pairs.size(), 0);
  Integers pads(pairs.size());  // All the starts, and then all the ends.
  for (size_t index = 0; index < pairs.size(); ++index) {
    pads[index / 2 + index % 2 * rank] = std::max<int64_t>(pairs[index], 0);
  }
  Ref y = op.input(0);
  if (std::ranges::count(pads, 0) < std::ssize(pads)) {
    const std::string& mode = attributes.text("mode");
    const Ref value =
        mode == "constant" ? op.scalar(attributes.number("value"), op.dtype(0)) : Ref();
    y = op.add("Pad", {y, op.integers(pads), value},
               {{"mode", mode == "replicate" ? "edge" : mode}});
  }
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t before = pairs[2 * axis];
    const int64_t after = pairs[2 * axis + 1];
    if (before < 0 || after < 0)
      y = op.slice(y, axis, std::max<int64_t>(-before, 0), after < 0 ? after : INT64_MAX);
  }
  return {y};
}

}  // namespace

void add_shape_exporters(Exporters& table) {
  table["flatten"] = flatten;
  table["transpose"] = transpose;
  table["concat"] = concat;
  table["split"] = split;
  table["slice"] = slice;
  table["dynamic_slice"] = dynamic_slice;
  table["pad"] = pad;
  table["reshape"] = [](NodeExport& op) -> Refs {
    return {op.reshape(op.input(0), op.attributes().integers("shape"))};
  };
  table["squeeze"] = [](NodeExport& op) -> Refs {
    return {op.squeeze(op.input(0), {op.axis("axis", op.rank(0))})};
  };
  table["unsqueeze"] = [](NodeExport& op) -> Refs {
    return {op.unsqueeze(op.input(0), {op.axis("axis", op.rank(0) + 1)})};
  };
  table["take"] = [](NodeExport& op) -> Refs {
    return {op.add("Gather", {op.input(0), op.int64_input(1)},
                   {{"axis", op.axis("axis", op.rank(0))}})};
  };
  table["shape"] = [](NodeExport& op) -> Refs { return {op.add("Shape", {op.input(0)})}; };
  table["arange"] = [](NodeExport& op) -> Refs {
    return {op.count_to(op.reshape(op.int64_input(0), {}))};
  };
  table["broadcast_to"] = [](NodeExport& op) -> Refs {
    return {op.add("Expand", {op.input(0), op.int64_input(1)})};
  };
  table["dynamic_reshape"] = [](NodeExport& op) -> Refs {
    return {op.add("Reshape", {op.input(0), op.int64_input(1)}, {{"allowzero", 1}})};
  };
}

}  // namespace hr::onnx
