// Ops that pick some of a value's elements, or add some around them.
#include <algorithm>
#include <numeric>

#include "formats/onnx/import/rule.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

Term element(Term list, int64_t index) { return slice(list, 0, index, index + 1); }

Integers first_axes(int64_t count) {
  Integers axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Terms gather(const NodeImport& node) {
  const Term x = node.input(0);
  const Term indices = node.input(1);
  const int axis = node.axis(0, x.rank());
  if (indices.rank() > 0 || !is_fixed(indices))
    return {emit("take", {x, indices}, {{"axis", axis}})};
  // One index, such as the last step of a sequence, needs no lookup.
  const bool last = indices.symbols() == Symbols{{-1, true}};
  return {squeeze(slice(x, axis, indices, last ? x.integers({INT64_MAX}) : indices + 1), axis)};
}

// Going backward from before the first element, ONNX starts at that element, and Python takes none.
Term backward_start(Term x, int64_t axis, Term start) {
  const Symbol symbol = start.symbols().value_or(Symbols(1)).front();
  if (symbol.known && symbol.value >= -1) return start;
  return arithmetic("maximum", start, -extent(x, normalize_axis(axis, x.rank())));
}

Terms slice_rule(const NodeImport& node) {
  Term x = node.input(0);
  const auto bounds = [&](std::string_view name, size_t input) {
    if (node.opset() < 10) return x.integers(node.at(name).integers());
    // A list that is itself cut at computed bounds has no fixed length, but must have that of
    // `axes`.
    const Term list = node.input(input);
    const std::optional<Integers> axes = node.setting("axes", 3);
    if (list.rank() != 1 || is_known(list.shape()[0]) || !axes || axes->empty())
      return node.shape_input(input, name);
    return with_extent(cast(list, DType::int64), 0, std::ssize(*axes));
  };
  const Term starts = bounds("starts", 1);
  const Term ends = bounds("ends", 2);
  const int64_t count = starts.shape().count();
  const Integers axes = node.setting("axes", 3).value_or(first_axes(count));
  const Integers steps = node.setting("steps", 4).value_or(Integers(count, 1));
  if (count > x.rank() || ends.shape() != starts.shape() || std::ssize(axes) != count ||
      std::ssize(steps) != count) {
    fail(Code::format, "its lists must be equally long, and no longer than the input's shape");
  }
  for (int64_t index = 0; index < count; ++index) {
    Term start = element(starts, index);
    if (steps[index] < 0) start = backward_start(x, axes[index], start);
    x = slice(x, axes[index], start, element(ends, index), steps[index]);
  }
  return {x};
}

Terms split(const NodeImport& node) {
  const Term x = node.input(0);
  const int axis = node.axis(0, x.rank());
  const int64_t parts = std::ssize(node.message().outputs);
  if (parts == 0) return {};
  const bool is_shape = x.symbols().has_value();  // Only slices of it would stay symbols.
  std::function<Term(int64_t)> size_of_part;
  if (node.find("split") != nullptr || (node.has_input(1) && is_fixed(node.input(1)))) {
    const Term sizes = node.has_input(1) ? node.input(1) : x.integers(node.integers("split"));
    if (sizes.shape() != Shape{parts})
      fail(Code::format, "'split' must have a size for each output");
    if (!is_shape && parts > 1 && sizes.dtype() == DType::int64) {
      const Tensor listed = builder_of(x).evaluate(sizes.id());
      const Integers extents(listed.data<int64_t>(), listed.data<int64_t>() + parts);
      return emit_all("split", {x}, {{"sizes", extents}, {"axis", axis}});
    }
    size_of_part = [x, sizes = numbers_in(sizes)](int64_t part) {
      return x.integers({0}) + sizes[part];
    };
  } else if (node.has_input(1)) {
    size_of_part = [sizes = node.shape_input(1, "split")](int64_t part) {
      return element(sizes, part);
    };
  } else if (!is_shape) {
    return emit_all("split", {x}, {{"parts", parts}, {"axis", axis}});
  } else {
    const Term each = (extent(x, axis) + x.integers({parts - 1})) / x.integers({parts});
    size_of_part = [each](int64_t) { return each; };
  }
  Terms outputs;
  for (Term start = x.integers({0}); std::ssize(outputs) < parts;) {
    const Term stop = size_of_part(std::ssize(outputs)) + start;
    outputs.push_back(slice(x, axis, start, stop));
    start = stop;
  }
  return outputs;
}

Terms triangle(const NodeImport& node) {
  const Term x = node.input(0);
  if (x.rank() < 2) fail(Code::format, "its input of shape ", x.shape(), " is no matrix");
  const Term diagonal = positions(x, x.rank() - 1) - positions(x, x.rank() - 2);
  const Term k = node.has_input(1) ? node.input(1) : diagonal.scalar(0);
  const Term kept = emit(node.flag("upper", true) ? "greater_equal" : "less_equal", {diagonal, k});
  return {emit("where", {kept, x, x.scalar(0)})};
}

// ---- Pad

constexpr auto kPadModes = std::to_array<std::string_view>({"constant", "reflect", "edge", "wrap"});

void check_pad(const NodeView& node, Features& lacking) {
  const std::string_view mode = node.text("mode", "constant");
  if (std::ranges::count(kPadModes, mode) == 0) lacking.push_back(concat("the mode ", quote(mode)));
}

// For what the op `pad` does not take. `before` and `after` are lists of one.
Term pad_axis(Term x, int axis, Term before, Term after, std::string_view mode, Term value) {
  const Term size = extent(x, axis);
  const Term offsets = emit("arange", {size + before + after}) - before;
  Term indices = emit("clip", {offsets, offsets.scalar(0), size - 1});
  if (mode == "wrap") {
    indices = modulo(offsets, size);
  } else if (mode == "reflect") {
    const Term period = emit("clip", {size * 2 - 2, size.scalar(1)});
    const Term phase = modulo(offsets, period);
    indices = arithmetic("minimum", phase, period - phase);
  }
  const Term padded = emit("take", {x, indices}, {{"axis", axis}});
  if (mode != "constant") return padded;
  Term inside = emit("equal", {indices, offsets});
  while (inside.rank() < x.rank() - axis) inside = unsqueeze(inside, -1);
  return emit("where", {inside, padded, value});
}

// ONNX crops first, so a margin is made only of what is kept. That leaves no negative amount.
Term crop(Term x, int axis, Term& before, Term& after) {
  const auto is_margin = [](Term amount) {
    const Symbol symbol = amount.symbols().value_or(Symbols(1)).front();
    return symbol.known && symbol.value >= 0;
  };
  if (is_margin(before) && is_margin(after)) return x;
  const Term zero = before.scalar(0);
  const Term start = -arithmetic("minimum", before, zero);
  const Term stop = extent(x, axis) + arithmetic("minimum", after, zero);
  before = arithmetic("maximum", before, zero);
  after = arithmetic("maximum", after, zero);
  return slice(x, axis, start, stop);
}

// The op `pad`, if it can do the work. `amounts` has a pair for each axis of x.
Term plain_pad(Term x, const Symbols& amounts, std::string_view mode, Term value) {
  const bool fixed = std::ranges::all_of(amounts, &Symbol::known) && is_fixed(value);
  if (!fixed || x.dtype() != DType::float32 || mode == "wrap") return {};
  Integers padding;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t before = amounts[size_t{2} * axis].value;
    const int64_t after = amounts[size_t{2} * axis + 1].value;
    const int64_t size = x.shape()[axis];
    if (mode == "reflect" && is_known(size) && std::max(before, after) >= size) return {};
    if (is_known(size) && std::min(before, after) < -size) return {};
    if (!padding.empty() || before != 0 || after != 0)
      padding.insert(padding.end(), {before, after});
  }
  if (padding.empty()) return x;
  Attributes settings{{"padding", padding},
                      {"mode", std::string(mode == "edge" ? "replicate" : mode)}};
  if (mode == "constant") settings.set("value", numbers_in(value).front());
  return emit("pad", {x}, settings);
}

Terms pad(const NodeImport& node) {
  Term x = node.input(0);
  const std::string_view mode = node.text("mode", "constant");
  const Term pads =
      node.opset() < 11 ? x.integers(node.at("pads").integers()) : node.shape_input(1, "pads");
  const Term value = node.has_input(2) ? reshape(node.input(2), x.integers({}))
                                       : x.scalar(node.number("value", 0));
  const Integers axes = node.setting("axes", 3).value_or(first_axes(x.rank()));
  const int64_t count = std::ssize(axes);
  if (count > x.rank() || pads.shape() != Shape{2 * count})
    fail(Code::format, "'pads' must have two numbers for each axis");

  // ONNX lists all the starts and then all the ends.
  Terms amounts(size_t{2} * x.rank(), x.integers({0}));
  for (int64_t index = 0; index < count; ++index) {
    const int axis = normalize_axis(axes[index], x.rank());
    Term& before = amounts[size_t{2} * axis] = element(pads, index);
    Term& after = amounts[size_t{2} * axis + 1] = element(pads, count + index);
    if (mode != "constant") x = crop(x, axis, before, after);
  }
  if (amounts.empty()) return {x};
  const Symbols symbols = concatenate(amounts).symbols().value_or(Symbols(amounts.size()));
  if (const Term y = plain_pad(x, symbols, mode, value)) return {y};
  for (size_t first = 0; first < amounts.size(); first += 2) {
    if (symbols[first] == Symbol{0, true} && symbols[first + 1] == Symbol{0, true}) continue;
    x = pad_axis(x, static_cast<int>(first / 2), amounts[first], amounts[first + 1], mode, value);
  }
  return {x};
}

}  // namespace

void add_selection_rules(Rules& rules) {
  rules.insert(rules.end(), {{"Gather", {"axis"}, gather},
                             {"Slice", {"axes", "ends", "starts"}, slice_rule},
                             {"Split", {"axis", "num_outputs", "split"}, split},
                             {"Trilu", {"upper"}, triangle},
                             {"Pad", {"mode", "pads", "value"}, pad, check_pad}});
}

}  // namespace hr::onnx
