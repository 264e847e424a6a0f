// `pad`. Each axis of its result is up to three stretches: a margin, what is kept of x, and a
// margin. Every combination of the axes' stretches is one strided copy.
#include <algorithm>

#include "graph/layouts.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/strides.hpp"
#include "kernels/padding.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kValue = 1;

struct AxisPadding {
  int64_t before = 0;
  int64_t after = 0;

  bool operator==(const AxisPadding&) const = default;
};

// For each of the axes, of which the attribute names the last ones.
std::vector<AxisPadding> padding_by_axis(const Operands& op) {
  constexpr int64_t kWidest = int64_t{1} << 40;  // No sum of them can overflow.
  const Integers& amounts = op.attributes().integers("padding");
  if (amounts.size() % 2 != 0 || std::ssize(amounts) / 2 > op.rank(kX)) {
    fail(Code::shape, "padding must have a (before, after) pair for each of the last axes of ",
         op.describe(kX), ", but has ", amounts.size(), " numbers");
  }
  for (const int64_t amount : amounts) {
    if (amount < -kWidest || amount > kWidest) {
      fail(Code::value, "padding must be from ", -kWidest, " to ", kWidest, ", not ", amount);
    }
  }
  std::vector<AxisPadding> padding(op.rank(kX) - amounts.size() / 2);
  for (size_t i = 0; i < amounts.size(); i += 2) padding.push_back({amounts[i], amounts[i + 1]});
  return padding;
}

std::string_view mode_of(const Operands& op) { return op.attributes().text("mode"); }

int64_t padded_extent(const Operands& op, int axis, AxisPadding padding) {
  const int64_t extent = op.shape(kX)[axis];
  const auto [before, after] = padding;
  if (!is_known(extent)) return before + after == 0 ? extent : kUnknown;
  const auto refuse = [&](std::string_view reason) {
    fail(Code::shape, "axis ", axis, " of ", op.describe(kX), " cannot be padded by (", before,
         ", ", after, "): ", reason);
  };
  if (extent + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0) < 0) {
    refuse("that crops more than there is");
  }
  const int64_t widest = std::max(before, after);
  if (widest > 0 && mode_of(op) == "reflect" && widest >= extent) {
    refuse("a reflected margin must be narrower than the axis");
  }
  if (widest > 0 && mode_of(op) == "replicate" && extent == 0) refuse("it is empty");
  return checked_add(extent, before + after);
}

ValueTypes infer_padded(const Operands& op) {
  Shape shape = op.shape(kX);
  const std::vector<AxisPadding> padding = padding_by_axis(op);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = padded_extent(op, axis, padding[axis]);
  }
  return {{op.dtype(kX), shape}};
}

ValueTypes infer(const Operands& op) {
  const double value = op.attributes().number("value");
  if (mode_of(op) != "constant" && value != 0) {
    fail(Code::value, "only the mode 'constant' takes a value");
  }
  Graph().add_scalar(value, op.dtype(kX));  // Refuses, this early, a value that does not fit.
  return infer_padded(op);
}

Term emit_padding(Term x, const std::vector<AxisPadding>& padding, std::string_view mode,
                  double value) {
  Integers amounts;
  for (const auto& [before, after] : padding) amounts.insert(amounts.end(), {before, after});
  return emit("pad_with", {x, x.scalar(value)},
              {{"padding", amounts}, {"mode", std::string(mode)}});
}

Terms lower(const Lowering& op) {
  const Term x = op.input(kX);
  std::vector<AxisPadding> padding = padding_by_axis(op);
  const double value = op.attributes().number("value");
  if (!op.emitter().is_in_api_layout(x.id())) return {emit_padding(x, padding, mode_of(op), value)};
  std::rotate(padding.begin() + 1, padding.begin() + 2, padding.end());
  return {from_own_layout(emit_padding(to_own_layout(x), padding, mode_of(op), value))};
}

// ---- The primitives

// `count` positions from `to` on, which get x's from `from` on, `step` apart.
struct Stretch {
  int64_t to;
  int64_t count;
  int64_t from;
  int64_t step;
  bool margin;
};

std::array<Stretch, 3> stretches_of(int64_t extent, AxisPadding padding, bool reflect) {
  const int64_t before = std::max<int64_t>(padding.before, 0);
  const int64_t after = std::max<int64_t>(padding.after, 0);
  const int64_t skipped = before - padding.before;
  const int64_t kept = extent - skipped - (after - padding.after);
  const int64_t step = reflect ? -1 : 0;
  return {{{0, before, reflect ? before : 0, step, true},
           {before, kept, skipped, 1, false},
           {before + kept, after, extent - 1 + step, step, true}}};
}

// A box of the result, and where its elements come from. The offsets are in elements.
struct Box {
  Shape shape;
  Strides strides{};
  int64_t from = 0;
  int64_t to = 0;
  bool margin = false;
};

std::vector<Box> boxes_of(const Binder& op) {
  const Strides from = contiguous_strides(op.shape(kX));
  const Strides to = contiguous_strides(op.output_shape());
  const std::vector<AxisPadding> padding = padding_by_axis(op);
  const bool reflect = mode_of(op) == "reflect";
  std::vector<Box> boxes(1);
  for (int axis = 0; axis < op.rank(kX); ++axis) {
    for (const Box& outer : std::exchange(boxes, {})) {
      for (const Stretch& stretch : stretches_of(op.shape(kX)[axis], padding[axis], reflect)) {
        if (stretch.count == 0) continue;
        Box& box = boxes.emplace_back(outer);
        box.shape.push_back(stretch.count);
        box.strides[axis] = stretch.step * from[axis];
        box.from += stretch.from * from[axis];
        box.to += stretch.to * to[axis];
        box.margin = box.margin || stretch.margin;
      }
    }
  }
  return boxes;
}

Launch bind_forward(Binder& op) {
  const auto is_none = [](AxisPadding padding) { return padding == AxisPadding{}; };
  if (std::ranges::all_of(padding_by_axis(op), is_none)) return bind_alias(op);
  struct Copy {
    int input;
    StridedLoop loop;
    int64_t from;
    int64_t to;
  };
  const Strides to = contiguous_strides(op.output_shape());
  std::vector<Copy> copies;
  for (const Box& box : boxes_of(op)) {
    const bool constant = box.margin && mode_of(op) == "constant";
    copies.push_back({constant ? kValue : kX,
                      strided_loop(box.shape, constant ? Strides{} : box.strides, to),
                      constant ? 0 : box.from, box.to});
  }
  return [copies](const Frame& frame) {
    for (const Copy& copy : copies) {
      kernel::copy(frame, copy.loop, frame.in(copy.input) + copy.from, frame.out() + copy.to);
    }
  };
}

// The gradient of the padding of one axis.
ValueTypes infer_backward(const Operands& op) {
  Shape shape = op.float_shape(0);
  int64_t& extent = shape[op.axis("axis", shape.rank())];
  const int64_t added = op.attributes().integer("before") + op.attributes().integer("after");
  extent = is_known(extent) ? extent - added : kUnknown;
  return floats(shape);
}

Launch bind_backward(const Binder& op) {
  const Attributes& attributes = op.attributes();
  const int index = op.axis("axis", op.rank(0));
  const Padding padding{around(op.output_shape(), index, index + 1), attributes.integer("before"),
                        attributes.integer("after"), attributes.flag("reflect")};
  return [padding](const Frame& frame) {
    kernel::padding_gradient(frame, padding, frame.in(0), frame.out());
  };
}

void gradient(Backprop& op) {
  std::vector<AxisPadding> padding = padding_by_axis(op);
  Term dx = op.output_gradient();
  if (mode_of(op) == "constant") {
    for (AxisPadding& axis : padding) axis = {-axis.before, -axis.after};
    return op.give(kX, emit_padding(dx, padding, "constant", 0));
  }
  for (int axis = 0; axis < dx.rank(); ++axis) {
    if (padding[axis] == AxisPadding{}) continue;
    dx = emit("padding_gradient", {dx},
              {{"axis", axis},
               {"before", padding[axis].before},
               {"after", padding[axis].after},
               {"reflect", mode_of(op) == "reflect"}});
  }
  op.give(kX, dx);
}

}  // namespace

void add_padding(Table& table) {
  using enum AttributeType;
  const AttributeSpec padding{"padding",
                              integer_pairs,
                              {},
                              "A (before, after) pair for each of the last axes, in their order, "
                              "such as `[(top, bottom), (left, right)]`."};
  const AttributeSpec mode = choice_attribute("mode", {"constant", "reflect", "replicate"},
                                              "A reflection is about the outermost element.");
  table.push_back(
      {.name = "pad",
       .doc = "Extends the last axes of `x`, of any dtype, or crops them by negative amounts. See "
              "[Pad](ops.md#pad).",
       .inputs = {{"x"}},
       .attributes = {padding, mode, {"value", number, 0.0, "What \"constant\" pads with."}},
       .infer = infer,
       .lower = lower});
  table.push_back({.name = "pad_with",
                   .inputs = {{"x"}, {"value"}},
                   .attributes = {padding, mode},
                   .internal = true,
                   .infer = infer_padded,
                   .bind = bind_forward,
                   .gradient = gradient});
  table.push_back({.name = "padding_gradient",
                   .inputs = {{"dy"}},
                   .attributes = {{"axis", integer},
                                  {"before", integer},
                                  {"after", integer},
                                  {"reflect", boolean}},
                   .internal = true,
                   .infer = infer_backward,
                   .bind = bind_backward});
}

}  // namespace hr::ops
