#include "graph/ops/windows.hpp"

#include <algorithm>
#include <array>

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

void require_signal(int axes) {
  if (axes != 1) fail(Code::value, "causal padding is only for 1D");
}

std::string_view side_name(int axes, int index) {
  constexpr std::array<std::string_view, 3> kNames{"depth", "height", "width"};
  return axes == 1 ? "length" : kNames[kNames.size() - axes + index];
}

// Without its extents and its padding.
WindowAxis steps_of(const Attributes& attributes, const Shape& kernel, int index) {
  const int axes = kernel.rank();
  require_range("kernel_size", {kernel[index]}, 1);
  WindowAxis axis{.kernel = kernel[index], .stride = kernel[index]};
  if (attributes.has("stride")) axis.stride = per_axis(attributes, "stride", axes)[index];
  if (attributes.has("dilation")) axis.dilation = per_axis(attributes, "dilation", axes)[index];
  return axis;
}

void pad_by_name(const Attributes& attributes, int axes, WindowAxis& axis) {
  const std::string& name = attributes.text("padding");
  if (name == "valid") return;
  if (name == "causal") {
    require_signal(axes);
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

Images Images::after(const WindowAxes& axes) const {
  Images result = *this;
  for (int index = 0; index < sides.rank(); ++index) result.sides[index] = axes[index].output;
  return result;
}

std::string_view shape_in_words(int axes) {
  if (axes == 1) return "(batch, channels, length)";
  return axes == 2 ? "(batch, channels, height, width)" : "(batch, channels, depth, height, width)";
}

Layout layout_attribute(const Attributes& attributes, std::string_view name) {
  return attributes.flag(name) ? Layout::channels_last : Layout::channels_first;
}

Shape per_axis(const Attributes& attributes, std::string_view name, int axes, int64_t least) {
  Integers values = attributes.integers(name);
  if (values.size() != 1 && std::ssize(values) != axes) {
    const char* const more = axes == 1 ? "" : axes == 2 ? " or two" : " or three";
    fail(Code::value, name, " must have one number", more, ", but has ", values.size());
  }
  require_range(name, values, least);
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

WindowAxes window_axes(const Attributes& attributes, const Shape& sides, const Shape& kernel) {
  const int axes = sides.rank();
  const bool ceil_mode = attributes.has("ceil_mode") && attributes.flag("ceil_mode");
  WindowAxes all;
  for (int index = 0; index < axes; ++index) {
    WindowAxis& axis = all.emplace_back(steps_of(attributes, kernel, index));
    axis.input = sides[index];
    if (attributes.has_text("padding")) {
      pad_by_name(attributes, axes, axis);
    } else if (attributes.has("padding")) {
      pad_by_numbers(attributes.integers("padding"), axes, index, axis);
    }
    if (attributes.has("output_padding")) {
      axis.after -= per_axis(attributes, "output_padding", axes, 0)[index];
    }
    axis.output = count_outputs(axis, ceil_mode, side_name(axes, index));
  }
  return all;
}

Window plane_of(const WindowAxes& axes) {
  return {axes.size() > 1 ? axes[axes.size() - 2] : WindowAxis{}, axes.back()};
}

Attributes with_plain_padding(Attributes attributes, const Shape& kernel) {
  const int axes = kernel.rank();
  const Shape given = per_axis(attributes, "output_padding", axes, 0);
  Integers pairs;
  Integers extras(given.begin(), given.end());
  for (int index = 0; index < axes; ++index) {
    WindowAxis axis = steps_of(attributes, kernel, index);
    if (extras[index] >= std::max(axis.stride, axis.dilation)) {
      fail(Code::value, "output_padding must be less than the stride or the dilation, but is ",
           extras[index]);
    }
    if (!attributes.has_text("padding")) {
      pad_by_numbers(attributes.integers("padding"), axes, index, axis);
    } else if (const std::string& name = attributes.text("padding"); name != "valid") {
      if (name == "causal") require_signal(axes);
      // What leaves `stride` outputs for each input.
      extras[index] = std::max(extras[index], axis.stride - reach_of(axis));
      const int64_t total = reach_of(axis) + extras[index] - axis.stride;
      axis.before = name == "causal" ? 0 : name == "same" ? total / 2 : total - total / 2;
      axis.after = total - axis.before;
    }
    pairs.insert(pairs.end(), {axis.before, axis.after});
  }
  require_range("padding", pairs, 0);
  attributes.set("padding", pairs);
  attributes.set("output_padding", extras);
  return attributes;
}

Shape transposed_sides(const Attributes& attributes, const Shape& sides, const Shape& kernel) {
  const int axes = sides.rank();
  Shape result = sides;
  for (int index = 0; index < axes; ++index) {
    WindowAxis axis = steps_of(attributes, kernel, index);
    pad_by_numbers(attributes.integers("padding"), axes, index, axis);
    const int64_t of_one = reach_of(axis) + attributes.integers("output_padding")[index];
    const int64_t cropped = axis.before + axis.after;
    if (!is_known(sides[index])) {
      if (axis.stride != 1 || of_one - cropped != 1) result[index] = kUnknown;
      continue;
    }
    const std::string_view side = side_name(axes, index);
    if (sides[index] == 0) fail(Code::shape, "the input's ", side, " is 0");
    const int64_t whole = checked_add(checked_multiply(sides[index] - 1, axis.stride), of_one);
    if (whole <= cropped) {
      fail(Code::shape, "the padding takes ", cropped, " off the result's ", side,
           ", which is only ", whole);
    }
    result[index] = whole - cropped;
  }
  return result;
}

}  // namespace hr::ops
