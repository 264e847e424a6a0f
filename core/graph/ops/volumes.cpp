#include "graph/ops/volumes.hpp"

#include "graph/layouts.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/strides.hpp"
#include "graph/ops/windows.hpp"
#include "kernels/expression_builder.hpp"

namespace hr::ops {
namespace {

constexpr int kDepth = 0, kHeight = 1, kWidth = 2;
constexpr int kPointwise = -1;  // A new axis, along which each window is one element.

// The attributes with their settings for only these axes.
Attributes along(Attributes attributes, std::initializer_list<int> axes) {
  for (const std::string_view name : {"kernel_size", "stride", "dilation", "output_padding"}) {
    if (!attributes.has(name)) continue;
    const int64_t least = name == "output_padding" ? 0 : 1;
    const Shape all = per_axis(attributes, name, 3, least);
    Integers some;
    for (const int axis : axes) some.push_back(axis == kPointwise ? least : all[axis]);
    attributes.set(name, some);
  }
  if (attributes.has_text("padding")) return attributes;
  const Integers& all = attributes.integers("padding");  // 1, 3 or 6 numbers.
  Integers pairs;
  for (const int axis : axes) {
    for (const int end : {0, 1}) {
      pairs.push_back(axis == kPointwise ? 0 : all[(2 * axis + end) * all.size() / 6]);
    }
  }
  attributes.set("padding", pairs);
  return attributes;
}

Attributes depth_settings(const Attributes& attributes, Term weight) {
  Attributes settings =
      along(attributes.only({"stride", "padding", "dilation", "output_padding"}), {kDepth});
  settings.set("taps", weight.shape()[2]);
  return settings;
}

bool has_channels_last(Term x) { return emitter_of(x).layout() == Layout::channels_last; }

// x with `axis` split into the two extents that `like` has from that axis on.
Term unflatten(Term x, int axis, Term like) {
  return reshape(x, concatenate({extents(x, 0, axis), extents(like, axis, axis + 2),
                                 extents(x, axis + 1, x.rank())}));
}

Term swap_channels_and_depth(Term x) {
  return emit("transpose", {x}, {{"axes", Integers{0, 2, 1, 3, 4}}});
}

// ---- Stacks
//
// A stack is (batch, windows, channels * taps, height, width): for each window along the depth of a
// volume, the planes that it reads. `unfold_depth` makes one, and `fold_depth` is its transpose.

Shape stack_shape(const Shape& volume, int64_t windows, int64_t taps) {
  const int64_t channels = is_known(volume[1]) ? checked_multiply(volume[1], taps) : kUnknown;
  return {volume[0], windows, channels, volume[3], volume[4]};
}

WindowAxis depth_axis(const Operands& op, const Shape& volume) {
  return window_axes(op.attributes(), {volume[2]}, {op.attributes().integer("taps")}).front();
}

ValueTypes infer_unfold(const Operands& op) {
  const WindowAxis axis = depth_axis(op, op.shape(0));
  return floats(stack_shape(op.shape(0), axis.output, axis.kernel));
}

ValueTypes infer_fold(const Operands& op) {
  const Shape stack = op.shape(0);
  const int64_t taps = op.attributes().integer("taps");
  const int64_t depth = transposed_sides(op.attributes(), {stack[1]}, {taps})[0];
  return floats(
      {stack[0], is_known(stack[2]) ? stack[2] / taps : kUnknown, depth, stack[3], stack[4]});
}

// Where the planes of one tap lie in a volume and in its stack. Shapes and strides are along
// (batch, windows, channels, height, width).
class Taps {
 public:
  Taps(const Operands& op, const Shape& volume, const Strides& strides)
      : axis_(depth_axis(op, volume)), volume_(volume), depth_stride_(strides[2]) {
    in_volume = {strides[0], strides[2] * std::min(axis_.stride, axis_.input), strides[1],
                 strides[3], strides[4]};
    in_stack = contiguous_strides(stack_shape(volume, axis_.output, axis_.kernel));
    plane_ = in_stack[2];
    in_stack[2] *= axis_.kernel;
  }

  int64_t count() const { return volume_.count() > 0 ? axis_.kernel : 0; }
  int64_t windows() const { return axis_.output; }

  // The first window in which the tap is on the volume, and the first after those.
  std::pair<int64_t, int64_t> inside(int64_t tap) const {
    const auto first_from = [&](int64_t position) {
      const int64_t distance = std::max<int64_t>(position - position_of(tap, 0), 0);
      return std::min(divide_up(distance, axis_.stride), axis_.output);
    };
    return {first_from(0), first_from(axis_.input)};
  }

  Shape shape(int64_t windows) const {
    return {volume_[0], windows, volume_[1], volume_[3], volume_[4]};
  }
  int64_t volume_offset(int64_t tap, int64_t window) const {
    return position_of(tap, window) * depth_stride_;
  }
  int64_t stack_offset(int64_t tap, int64_t window) const {
    return window * in_stack[1] + tap * plane_;
  }

  Strides in_volume{};
  Strides in_stack{};

 private:
  int64_t position_of(int64_t tap, int64_t window) const {
    return window * axis_.stride - axis_.before + tap * axis_.dilation;
  }

  WindowAxis axis_;
  Shape volume_;
  int64_t depth_stride_;
  int64_t plane_ = 0;
};

constexpr int kZero = 1;

Launch bind_unfold(Binder& op) {
  return [taps = Taps(op, op.shape(0), op.follow_strides(0))](const Frame& frame) {
    for (int64_t tap = 0; tap < taps.count(); ++tap) {
      const auto copy = [&](int64_t first, int64_t end, Input from, const Strides& strides) {
        kernel::copy(frame, strided_loop(taps.shape(end - first), strides, taps.in_stack), from,
                     frame.out() + taps.stack_offset(tap, first));
      };
      const auto [first, end] = taps.inside(tap);
      if (first > 0) copy(0, first, frame.in(kZero), {});
      if (first < end)
        copy(first, end, frame.in(0) + taps.volume_offset(tap, first), taps.in_volume);
      if (end < taps.windows()) copy(end, taps.windows(), frame.in(kZero), {});
    }
  };
}

Launch bind_fold(const Binder& op) {
  const Shape volume = op.output_shape();
  return [taps = Taps(op, volume, contiguous_strides(volume)),
          count = volume.count()](const Frame& frame) {
    if (count > 0) fill(frame, frame.out(), count, 0);
    for (int64_t tap = 0; tap < taps.count(); ++tap) {
      const auto [first, end] = taps.inside(tap);
      if (first == end) continue;
      ExpressionBuilder builder(DType::float32, taps.shape(end - first));
      const std::array terms{builder.input(taps.in_volume), builder.input(taps.in_stack)};
      builder.output(builder.apply(Operation::of(Binary::add), terms), taps.in_volume);
      const Output sums = frame.out() + taps.volume_offset(tap, first);
      const std::array<Input, 2> inputs{sums, frame.in(0) + taps.stack_offset(tap, first)};
      kernel::evaluate(frame, builder.finish(), inputs, {&sums, 1});
    }
  };
}

Term unfold_depth(Term x, const Attributes& settings) {
  return emit("unfold_depth", {x, x.scalar(0)}, settings);
}

void unfold_gradient(Backprop& op) {
  op.give(0, emit("unfold_depth_gradient", {op.output_gradient(), op.input(0)}, op.attributes()));
}

void fold_gradient(Backprop& op) {
  op.give(0, unfold_depth(op.output_gradient(), op.attributes()));
}

}  // namespace

// The weight's channels and its depth are neighbours, so it is not copied, and its packed forms
// are kept.
Term convolve_volumes(Term x, Term weight, const Attributes& attributes,
                      PlaneConvolution convolve) {
  const Term stack = unfold_depth(x, depth_settings(attributes, weight));
  const Term planes =
      convolve(flatten(stack, 0, 1), flatten(weight, 1, 2), along(attributes, {kHeight, kWidth}));
  const Term y = unflatten(to_own_layout(planes), 0, stack);
  return has_channels_last(x) ? from_own_layout(y) : swap_channels_and_depth(y);
}

Term convolve_volumes_transposed(Term x, Term weight, const Attributes& attributes,
                                 PlaneConvolution convolve) {
  const Term by_depth = has_channels_last(x) ? to_own_layout(x) : swap_channels_and_depth(x);
  const Term planes = convolve(from_own_layout(flatten(by_depth, 0, 1)), flatten(weight, 1, 2),
                               along(attributes, {kHeight, kWidth}));
  return emit("fold_depth", {unflatten(planes, 0, by_depth)}, depth_settings(attributes, weight));
}

// In either layout, the depth first joins the axis before it, and then the height joins the width.
// So nothing is copied. Of equal maxima, this order picks the first.
Term pool_volumes(Term x, const Attributes& attributes, PlanePool pool) {
  const auto pool_own = [&](Term own, int axis, std::initializer_list<int> axes) {
    const Term images = from_own_layout(flatten(own, axis, axis + 1));
    return unflatten(to_own_layout(pool(images, along(attributes, axes))), axis, own);
  };
  const int depth = has_channels_last(x) ? 1 : 2;
  const Term planes = pool_own(to_own_layout(x), depth - 1, {kHeight, kWidth});
  return from_own_layout(pool_own(planes, depth + 1, {kDepth, kPointwise}));
}

// The two steps of pool_volumes. The second finds the plane, and the first the place within it.
Term max_indices_in_volumes(Term x, const Attributes& attributes) {
  const auto of_planes = [&](std::string_view op) {
    return unflatten(emit(op, {flatten(x, 1, 2)}, along(attributes, {kHeight, kWidth})), 1, x);
  };
  const Term maxima = of_planes("max_pool2d");
  const Term lines = flatten(maxima, 3, 4);
  const Term chosen = emit("max_pool_indices", {lines}, along(attributes, {kDepth, kPointwise}));
  const Term plane = chosen / extent(lines, 3);
  const Term place =
      emit("gather", {flatten(of_planes("max_pool_indices"), 3, 4), plane}, {{"axis", 2}});
  const Term missed = arithmetic("less", arithmetic("minimum", chosen, place), chosen.scalar(0));
  const Term indices = plane * extent(x, 3) * extent(x, 4) + place;
  return unflatten(emit("where", {missed, chosen.scalar(-1), indices}), 3, maxima);
}

void add_volumes(Table& table) {
  using enum AttributeType;
  const std::vector<AttributeSpec> window = {{"taps", integer},
                                             {"stride", integers},
                                             {"dilation", integers},
                                             padding_attribute(),
                                             optional_attribute("output_padding", integers)};
  table.push_back({.name = "unfold_depth",
                   .inputs = {{"x"}, {"zero"}},
                   .attributes = window,
                   .internal = true,
                   .infer = infer_unfold,
                   .bind = bind_unfold,
                   .gradient = unfold_gradient});
  table.push_back({.name = "unfold_depth_gradient",
                   .inputs = {{"dy"}, {"x", kShapeOnly}},
                   .attributes = window,
                   .internal = true,
                   .infer = shaped_like_second,
                   .bind = bind_fold});
  table.push_back({.name = "fold_depth",
                   .inputs = {{"stack"}},
                   .attributes = window,
                   .internal = true,
                   .infer = infer_fold,
                   .bind = bind_fold,
                   .gradient = fold_gradient});
}

}  // namespace hr::ops
