#include "formats/onnx/import/validity.hpp"

#include <algorithm>
#include <initializer_list>
#include <map>

#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

// Gives what stands for the node's first input, or nothing to leave that as it is.
using Check = Term (*)(const NodeImport& node);

// x, whose axis must be as long as the one number in `wanted`. If only a call can tell, a reshape
// refuses it, and has `rule` in its name.
Term require_extent(Term x, int axis, Term wanted, std::string_view rule) {
  const Symbol number = wanted.symbols().value_or(Symbols(1)).front();
  if (number.known && is_known(x.shape()[axis])) {
    if (number.value == x.shape()[axis]) return x;
    fail(Code::format, rule, ", but axis ", axis, " of ", x.shape(), " is not ", number.value);
  }
  const Term checked =
      reshape(x, concatenate({extents(x, 0, axis), wanted, extents(x, axis + 1, x.rank())}));
  builder_of(x).label_last_node(rule);
  return checked;
}

Term require_multiple(Term x, int axis, int64_t factor, std::string_view rule) {
  if (factor < 1) fail(Code::format, rule, ", but there are ", factor);
  const Term parts = x.integers({factor});
  return require_extent(x, axis, extent(x, axis) / parts * parts, rule);
}

// ONNX broadcasts some inputs in one direction only, so they never make the result larger.
void require_within(const Shape& result, Term given, std::string_view name) {
  if (!given) return;
  const std::optional<Shape> both = broadcast(result, given.shape());
  if (both && unify(*both, result)) return;
  fail(Code::format, quote(name), " of shape ", given.shape(), " does not broadcast to ", result);
}

void require_choice(const NodeView& node, std::string_view attribute,
                    std::initializer_list<std::string_view> choices) {
  const std::string_view given = node.text(attribute, *choices.begin());
  if (std::ranges::count(choices, given) > 0) return;
  fail(Code::format, quote(attribute), " is ", quote(given), ", not one of ", join(choices, quote));
}

void require_distinct(Integers axes, int64_t rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, static_cast<int>(rank));
  std::ranges::sort(axes);
  const auto twice = std::ranges::adjacent_find(axes);
  if (twice != axes.end()) fail(Code::format, "'axes' has axis ", *twice, " twice");
}

Term check_split(const NodeImport& node) {
  const Term x = node.input(0);
  const int axis = node.axis(0, x.rank());
  const int64_t parts = std::ssize(node.message().outputs);
  if (const int64_t stated = node.integer("num_outputs", parts); stated != parts) {
    fail(Code::format, "'num_outputs' is ", stated, ", but it has ", parts, " outputs");
  }
  if (!node.has_input(1) && node.find("split") == nullptr) {
    if (node.find("num_outputs") != nullptr) return {};  // The last part may then be smaller.
    return require_multiple(x, axis, parts, "the parts must be equal");
  }
  const Term sizes = node.has_input(1) ? node.input(1) : x.integers(node.integers("split"));
  if (sizes.shape() != Shape{parts}) fail(Code::format, "'split' must have a size for each output");
  Term total = x.integers({0});
  if (is_fixed(sizes)) {
    double sum = 0;
    for (const double size : numbers_in(sizes)) {
      if (size < 0) fail(Code::format, "'split' has the negative size ", size);
      sum += size;
    }
    total = total + sum;
  } else {
    // A negative size makes the total too large, instead of making up for another.
    const Term given = node.shape_input(1, "split");
    const Term magnitudes = arithmetic("maximum", given, -given);
    Term excess = total;
    for (int64_t part = 0; part < parts; ++part) {
      total = total + slice(magnitudes, 0, part, part + 1);
      excess = excess + slice(magnitudes - given, 0, part, part + 1);
    }
    total = total + excess * extent(x, axis);
  }
  return require_extent(x, axis, total, "the sizes must add up to the axis");
}

Term check_group_norm(const NodeImport& node) {
  if (node.input(0).rank() < 2) return {};
  return require_multiple(node.input(0), 1, node.at("num_groups").integer(),
                          "the groups must divide the channels");
}

Term check_gemm(const NodeImport& node) {
  const Shape a = node.input(0).shape();
  const Shape b = node.input(1).shape();
  if (b.rank() != 2) fail(Code::format, "'B' must have two axes");
  if (a.rank() == 0) fail(Code::format, "'A' has no axes");
  Shape y = a;
  if (node.flag("transA") && a.rank() > 1) y[a.rank() - 2] = a.back();
  y[a.rank() - 1] = b[node.flag("transB") ? 0 : 1];
  require_within(y, node.optional_input(2), "C");
  return {};
}

Term check_window(const NodeImport& node) {
  const int axes = node.input(0).rank() - 2;
  for (const std::string_view name : {"kernel_shape", "strides", "dilations", "output_padding"}) {
    if (axes < 1 || node.find(name) == nullptr || std::ssize(node.integers(name)) == axes) continue;
    fail(Code::format, quote(name), " must have one number for each of ", axes, " spatial axes");
  }
  return {};
}

Term check_convolution(const NodeImport& node) {
  const Shape filters = node.input(1).shape();
  const Integers kernel = node.integers("kernel_shape");
  if (!kernel.empty() && filters.rank() > 2 &&
      !unify(supported_shape(kernel), filters.axes(2, filters.rank()))) {
    fail(Code::format, "'kernel_shape' is not that of the weight, whose shape is ", filters);
  }
  // Some exporters write zeros beside it.
  const std::string_view mode = node.text("auto_pad", "");
  const auto is_set = [](int64_t amount) { return amount != 0; };
  if (!mode.empty() && mode != "NOTSET" && std::ranges::any_of(node.integers("pads"), is_set)) {
    fail(Code::format, "it has both 'auto_pad' and 'pads'");
  }
  return check_window(node);
}

Term check_scaled(const NodeImport& node) {
  for (const size_t input : {1, 2}) {
    if (!node.has_input(input)) continue;
    require_within(node.input(0).shape(), node.input(input), node.message().inputs[input]);
  }
  return {};
}

Term check_logical(const NodeImport& node) {
  for (const Term input : node.all_inputs()) {
    if (input.dtype() != DType::boolean) fail(Code::format, "it needs bool, not ", input.dtype());
  }
  return {};
}

Term check_along_axes(const NodeImport& node) {
  require_distinct(node.setting("axes", 3).value_or(Integers{}), node.input(0).rank());
  return {};
}

Term check_unsqueezed(const NodeImport& node) {
  const Integers axes = node.setting("axes", 1).value_or(Integers{});
  require_distinct(axes, node.input(0).rank() + std::ssize(axes));
  return {};
}

Term check_triangle(const NodeImport& node) {
  if (node.has_input(1)) require_within({1}, node.input(1), "k");
  return {};
}

Term check_constant(const NodeImport& node) {
  if (node.message().attributes.size() > 1) fail(Code::format, "it has more than one value");
  return {};
}

Term check_blocks(const NodeImport& node) {
  require_choice(node, "mode", {"DCR", "CRD"});
  return {};
}

Term check_gelu(const NodeImport& node) {
  require_choice(node, "approximate", {"none", "tanh"});
  return {};
}

}  // namespace

void validate(const NodeView& node, ImportBuilder& builder, Terms& inputs) {
  static const auto* const checks =
      new std::map<std::string_view, Check>{{"And", check_logical},
                                            {"AveragePool", check_window},
                                            {"Constant", check_constant},
                                            {"Conv", check_convolution},
                                            {"ConvTranspose", check_convolution},
                                            {"DepthToSpace", check_blocks},
                                            {"GeGLU", check_gelu},
                                            {"Gelu", check_gelu},
                                            {"Gemm", check_gemm},
                                            {"GroupNormalization", check_group_norm},
                                            {"LayerNormalization", check_scaled},
                                            {"LpPool", check_window},
                                            {"MaxPool", check_window},
                                            {"Not", check_logical},
                                            {"Or", check_logical},
                                            {"PRelu", check_scaled},
                                            {"Pad", check_along_axes},
                                            {"RMSNormalization", check_scaled},
                                            {"Slice", check_along_axes},
                                            {"SpaceToDepth", check_blocks},
                                            {"Split", check_split},
                                            {"Trilu", check_triangle},
                                            {"Unsqueeze", check_unsqueezed},
                                            {"Xor", check_logical}};
  for (const AttributeMessage& attribute : node.message().attributes) {
    if (node.find(attribute.name) == &attribute) continue;
    fail(Code::format, "it has the attribute ", quote(attribute.name), " twice");
  }
  const auto found = checks->find(node.message().op);
  if (found == checks->end()) return;
  if (const Term checked = found->second(NodeImport(node, builder, inputs))) inputs[0] = checked;
}

}  // namespace hr::onnx
