#include "graph/ops/windows.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/sizes.hpp"

namespace hr::ops {
namespace {

// Of a kernel, a stride, a dilation or a padding. No product of two of them can overflow.
constexpr int64_t kLargestSetting = int64_t{1} << 24;

void require_range(std::string_view name, const Integers& values, int64_t least) {
  for (const int64_t value : values) {
    if (value >= least && value <= kLargestSetting) continue;
    fail(Code::value, name, " must be from ", least, " to ", kLargestSetting, ", not ", value);
  }
}

int64_t reach_of(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

void pad_by_name(const Attributes& attributes, int axes, WindowAxis& axis) {
  const std::string& name = attributes.text("padding");
  if (name == "valid") return;
  if (name == "causal") {
    if (axes != 1) fail(Code::value, "causal padding is only for 1D");
    axis.before = reach_of(axis) - 1;
    return;
  }
  // The inputs from the start of the last window on. Any will do while the side is unknown.
  const int64_t rest = axis.input > 0 ? (axis.input - 1) % axis.stride + 1 : 1;
  const int64_t total = std::max<int64_t>(reach_of(axis) - rest, 0);
  axis.before = name == "same" ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

void pad_by_numbers(const Integers& padding, int axes, int64_t index, WindowAxis& axis) {
  require_range("padding", padding, 0);
  if (std::ssize(padding) == int64_t{2} * axes) {
    axis.before = padding[2 * index];
    axis.after = padding[2 * index + 1];
  } else if (padding.size() == 1 || std::ssize(padding) == axes) {
    axis.before = axis.after = padding[padding.size() == 1 ? 0 : index];
  } else {
    fail(Code::value, "padding must have one number, or one or two for each of the ", axes,
         " axes, but has ", padding.size());
  }
}

int64_t count_outputs(const WindowAxis& axis, bool ceil_mode, std::string_view side) {
  if (!is_known(axis.input)) {
    const bool kept = axis.stride == 1 && axis.before + axis.after + 1 == reach_of(axis);
    return kept ? axis.input : kUnknown;
  }
  if (axis.input == 0) fail(Code::shape, "the input's ", side, " is 0");
  const int64_t padded = checked_add(axis.input, axis.before + axis.after);
  const int64_t room = padded - reach_of(axis) + (ceil_mode ? axis.stride - 1 : 0);
  if (room < 0) {
    fail(Code::shape, "the window's ", side, " is ", reach_of(axis), ", but the input's is only ",
         axis.input, ", or ", padded, " with its padding");
  }
  const int64_t last = room / axis.stride;
  return ceil_mode && last * axis.stride >= axis.before + axis.input ? last : last + 1;
}

}  // namespace

Images::Images(const Shape& shape, Layout layout)
    : batch(shape[0]),
      channels(layout == Layout::channels_last ? shape.back() : shape[1]),
      sides(layout == Layout::channels_last ? shape.axes(1, shape.rank() - 1)
                                            : shape.axes(2, shape.rank())) {}

Shape Images::shape(Layout layout) const {
  if (layout == Layout::channels_first) return Shape{batch, channels}.followed_by(sides);
  return Shape{batch}.followed_by(sides).followed_by({channels});
}

Images Images::after(const Window& window) const {
  Images result = *this;
  result.sides[0] = window.height.output;
  result.sides[sides.rank() - 1] = window.width.output;
  return result;
}

Layout layout_attribute(const Attributes& attributes, std::string_view name) {
  return attributes.flag(name) ? Layout::channels_last : Layout::channels_first;
}

Shape per_axis(const Attributes& attributes, std::string_view name, int axes) {
  Integers values = attributes.integers(name);
  if (values.size() != 1 && std::ssize(values) != axes) {
    fail(Code::value, name, " must have one number", axes > 1 ? " or two" : "", ", but has ",
         values.size());
  }
  require_range(name, values, 1);
  values.resize(axes, values.front());
  return Shape(values);
}

AttributeSpec padding_attribute() {
  return {.name = "padding",
          .type = AttributeType::integers_or_string,
          .fallback = Integers{0},
          .doc =
              "What is added on each side: one number, one for each axis, or a (before, after) "
              "pair for each axis. \"valid\" adds nothing, and \"same\" enough for `ceil(side / "
              "stride)` outputs. Of an odd amount the extra goes last, or first with "
              "\"same_lower\". In 1D, with \"causal\" no output sees a later input.",
          .choices = {"valid", "same", "same_lower", "causal"}};
}

AttributeSpec dilation_attribute() {
  return {"dilation", AttributeType::integers_per_axis, Integers{1},
          "The step from one element of a window to the next."};
}

Window window_of(const Attributes& attributes, const Shape& sides, const Shape& kernel) {
  const int axes = sides.rank();
  require_range("kernel_size", {kernel.begin(), kernel.end()}, 1);
  const Shape stride = attributes.has("stride") ? per_axis(attributes, "stride", axes) : kernel;
  const bool ceil_mode = attributes.has("ceil_mode") && attributes.flag("ceil_mode");
  Window window;
  for (int index = 0; index < axes; ++index) {
    const bool last = index + 1 == axes;
    WindowAxis& axis = last ? window.width : window.height;
    axis = {.input = sides[index], .kernel = kernel[index], .stride = stride[index]};
    if (attributes.has("dilation")) axis.dilation = per_axis(attributes, "dilation", axes)[index];
    if (attributes.has_text("padding")) {
      pad_by_name(attributes, axes, axis);
    } else if (attributes.has("padding")) {
      pad_by_numbers(attributes.integers("padding"), axes, index, axis);
    }
    axis.output = count_outputs(axis, ceil_mode, axes == 1 ? "length" : last ? "width" : "height");
  }
  return window;
}

}  // namespace hr::ops
