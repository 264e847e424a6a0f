// Pools. Those with a window lower to `pool`, and the global ones to reductions, all in the back
// end's own layout.
#include <limits>
#include <numeric>

#include "graph/layouts.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/volumes.hpp"
#include "graph/ops/windows.hpp"
#include "kernels/pooling.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0;

Images images_of(const Operands& op, int axes) {
  if (op.float_shape(kX).rank() != axes + 2) {
    fail(Code::shape, op.describe(kX), " must be ", shape_in_words(axes));
  }
  return {op.shape(kX), Layout::channels_first};
}

void require_pixels(const Shape& sides) {
  if (std::ranges::count(sides, 0) == 0) return;
  fail(Code::shape, "there is nothing to pool in an input whose sides are ", sides);
}

WindowAxes adaptive_window(const Attributes& attributes, const Shape& sides) {
  require_pixels(sides);
  const Shape outputs = per_axis(attributes, "output_size", 2);
  return {{.input = sides[0], .output = outputs[0]}, {.input = sides[1], .output = outputs[1]}};
}

WindowAxes pool_window(const Attributes& attributes, const Shape& sides) {
  if (attributes.has("output_size")) return adaptive_window(attributes, sides);
  WindowAxes window =
      window_axes(attributes, sides, per_axis(attributes, "kernel_size", sides.rank()));
  for (const WindowAxis& axis : window) {
    const int64_t reach = (axis.kernel - 1) * axis.dilation + 1;
    if (const int64_t widest = std::max(axis.before, axis.after); widest >= reach) {
      fail(Code::value, "a padding of ", widest, " would hold a whole window, which spans ", reach);
    }
  }
  return window;
}

Shape pooled_shape(const Attributes& attributes, const Images& x, Layout layout) {
  return x.after(pool_window(attributes, x.sides)).shape(layout);
}

// Over all the axes past the channels. An input that is not in the own layout yet stays as it is.
Term reduce_pixels(std::string_view reduction, Term x) {
  const bool channels_last = emitter_of(x).is_in_api_layout(x.id());
  Integers axes(x.rank() - 2);
  std::iota(axes.begin(), axes.end(), channels_last ? 1 : 2);
  return emit(reduction, {channels_last ? to_own_layout(x) : x}, {{"axis", axes}});
}

// The result in the own layout, and then its `positions` if they are asked for.
Terms pool_images(Term x, const Attributes& attributes, PoolKind kind, bool positions) {
  Attributes settings =
      attributes.only({"kernel_size", "stride", "padding", "dilation", "ceil_mode", "output_size"});
  settings.set("kind", static_cast<int64_t>(kind));
  settings.set("channels_last", emitter_of(x).layout() == Layout::channels_last);
  settings.set("positions", positions);
  return emit_all("pool", {to_own_layout(x)}, settings);
}

Term emit_pool(const Lowering& op, PoolKind kind) {
  const bool positions = kind == PoolKind::max && op.emitter().differentiating();
  const auto pool = [&](Term x, const Attributes& attributes) {
    return from_own_layout(pool_images(x, attributes, kind, positions).front());
  };
  if (op.rank(kX) < 5) return pool(op.input(kX), op.attributes());
  return pool_volumes(op.input(kX), op.attributes(), pool);
}

Terms lower_max(const Lowering& op) { return {emit_pool(op, PoolKind::max)}; }

ValueTypes infer_indices(const Operands& op) {
  const Images x = images_of(op, std::clamp(op.rank(kX) - 2, 1, 3));
  return {{DType::int64, pooled_shape(op.attributes(), x, Layout::channels_first)}};
}

Terms lower_indices(const Lowering& op) {
  if (op.rank(kX) == 5) return {max_indices_in_volumes(op.input(kX), op.attributes())};
  const Term positions = pool_images(op.input(kX), op.attributes(), PoolKind::max, true).back();
  return {from_own_layout(cast(positions, DType::int64))};
}

Terms lower_mean(const Lowering& op) {
  const bool padded = op.attributes().flag("count_include_pad");
  return {emit_pool(op, padded ? PoolKind::padded_mean : PoolKind::mean)};
}

Terms lower_adaptive(const Lowering& op) {
  if (per_axis(op.attributes(), "output_size", 2) != Shape{1, 1}) {
    return {emit_pool(op, PoolKind::adaptive_mean)};
  }
  // A reduction sums pairwise, and has work for more threads.
  const bool channels_last = op.emitter().layout() == Layout::channels_last;
  const Integers sides = channels_last ? Integers{1, 2} : Integers{2, 3};
  return {from_own_layout(
      emit("mean", {to_own_layout(op.input(kX))}, {{"axis", sides}, {"keepdims", 1}}))};
}

ValueTypes infer_global(const Operands& op) {
  const Images x(op.float_shape(kX, 3), Layout::channels_first);
  require_pixels(x.sides);
  return floats({x.batch, x.channels});
}

// ---- The primitives

Layout layout_of(const Operands& op) { return layout_attribute(op.attributes(), "channels_last"); }

ValueTypes infer_primitive(const Operands& op) {
  const Images x(op.shape(kX), layout_of(op));
  ValueTypes types = floats(pooled_shape(op.attributes(), x, layout_of(op)));
  if (!op.attributes().flag("positions")) return types;
  constexpr int64_t kMostPixels = std::numeric_limits<int32_t>::max();
  if (x.sides.known() && x.sides.count() > kMostPixels) {
    fail(Code::shape, "a max pool's gradient or indices take at most ", kMostPixels,
         " pixels an image, not ", x.sides.count());
  }
  types.push_back({DType::int32, types[0].shape});
  return types;
}

Pool bind_pool(Binder& op, const Shape& shape) {
  const Images x(shape, layout_of(op));
  const Pool pool{static_cast<PoolKind>(op.attributes().integer("kind")), x.batch, x.channels,
                  plane_of(pool_window(op.attributes(), x.sides))};
  const auto taps = [&](const WindowAxis& axis) {
    const bool adaptive = pool.kind == PoolKind::adaptive_mean;
    return adaptive ? static_cast<double>(std::max(axis.input, axis.output))
                    : static_cast<double>(axis.output) * static_cast<double>(axis.kernel);
  };
  op.binding.work = {"", static_cast<double>(x.batch * x.channels) * taps(pool.window.height) *
                             taps(pool.window.width)};
  op.binding.narrowable = {.inputs = Narrowable::at({0}), .outputs = Narrowable::at({0})};
  return pool;
}

Launch bind_forward(Binder& op) {
  return [pool = bind_pool(op, op.shape(kX)),
          positions = op.attributes().flag("positions")](const Frame& frame) {
    kernel::pool(frame, pool, frame.in(kX), frame.out(0), positions ? frame.out(1) : nullptr);
  };
}

Launch bind_backward(Binder& op) {
  return [pool = bind_pool(op, op.output_shape())](const Frame& frame) {
    kernel::pool_gradient(frame, pool, frame.in(0), frame.in(2), frame.out());
  };
}

void gradient(Backprop& op) {
  const Term positions = op.attributes().flag("positions") ? op.output(1) : Term();
  op.give(kX,
          emit("pool_gradient", {op.output_gradient(), op.input(kX), positions}, op.attributes()));
}

Op pool_op(std::string_view name, int axes, std::vector<AttributeSpec> attributes,
           Terms (*lower)(const Lowering&), std::string_view order, std::string_view doc) {
  const auto infer = [axes](const Operands& op) {
    return floats(pooled_shape(op.attributes(), images_of(op, axes), Layout::channels_first));
  };
  return {.name = name,
          .doc = doc,
          .inputs = {{"x"}},
          .attributes = std::move(attributes),
          .order = order,
          .infer = infer,
          .lower = lower};
}

Op global_op(std::string_view name, std::string_view reduction, std::string_view doc) {
  return {
      .name = name,
      .doc = doc,
      .inputs = {{"x"}},
      .infer = infer_global,
      .lower = [=](const Lowering& op) { return Terms{reduce_pixels(reduction, op.input(kX))}; }};
}

}  // namespace

void add_pooling(Table& table) {
  using enum AttributeType;
  std::vector<AttributeSpec> window = {
      {"kernel_size", integers_per_axis},
      optional_attribute("stride", integers_per_axis, "By default, `kernel_size`."),
      padding_attribute(),
      dilation_attribute(),
      {"ceil_mode", boolean, 0, "Keeps a last window that hangs over the edge."}};
  const std::string_view max_order = "x, kernel_size, stride, padding, dilation, *";
  table.push_back(pool_op("max_pool1d", 1, window, lower_max, max_order,
                          "`max_pool2d` for `x` of shape (batch, channels, length)."));
  table.push_back(pool_op(
      "max_pool2d", 2, window, lower_max, max_order,
      "The largest element of each window of `x`, which is (batch, channels, height, width).\n"
      "NaN counts as the largest, and padding never does. The first of equals gets the gradient."));
  table.push_back(
      pool_op("max_pool3d", 3, window, lower_max, max_order,
              "`max_pool2d` for `x` of shape (batch, channels, depth, height, width)."));
  table.push_back(
      {.name = "max_pool_indices",
       .doc = "Where `max_pool1d`, `max_pool2d` or `max_pool3d`, by the rank of `x`, finds each of "
              "its results.\n"
              "An index is int64, and counts the elements of one channel of one image, as with "
              "PyTorch's `return_indices`. It is -1 for a window that misses every input.",
       .inputs = {{"x"}},
       .attributes = window,
       .order = max_order,
       .infer = infer_indices,
       .lower = lower_indices});

  std::vector<AttributeSpec> averaged = window;
  averaged.push_back({"count_include_pad", boolean, 1,
                      "Whether padding counts as zeros, or not at all. What `ceil_mode` reaches "
                      "beyond it never counts."});
  const std::string_view mean_order = "x, kernel_size, stride, padding, *";
  table.push_back(pool_op("avg_pool1d", 1, averaged, lower_mean, mean_order,
                          "`avg_pool2d` for `x` of shape (batch, channels, length)."));
  table.push_back(
      pool_op("avg_pool2d", 2, averaged, lower_mean, mean_order,
              "The mean of each window of `x`, which is (batch, channels, height, width)."));
  table.push_back(
      pool_op("avg_pool3d", 3, averaged, lower_mean, mean_order,
              "`avg_pool2d` for `x` of shape (batch, channels, depth, height, width)."));
  table.push_back(pool_op("adaptive_avg_pool2d", 2, {{"output_size", integers_per_axis}},
                          lower_adaptive, {},
                          "Means over a grid of `output_size` windows that covers the image."));
  table.push_back(
      global_op("global_avg_pool", "mean",
                "`mean` over every axis after the channels, giving (batch, channels)."));
  table.push_back(global_op("global_max_pool", "max",
                            "`max` over every axis after the channels, giving (batch, channels)."));

  // Either kernel_size or output_size is given.
  window.front().optional = true;
  window.insert(window.end(), {optional_attribute("output_size", integers),
                               {"kind", integer},
                               {"channels_last", boolean},
                               {"positions", boolean}});
  table.push_back({.name = "pool",
                   .inputs = {{"x"}},
                   .attributes = window,
                   .internal = true,
                   .infer = infer_primitive,
                   .bind = bind_forward,
                   .gradient = gradient});
  table.push_back({.name = "pool_gradient",
                   .inputs = {{"dy"}, {"x", kShapeOnly}, {"positions", kOptional}},
                   .attributes = window,
                   .internal = true,
                   .infer = shaped_like_second,
                   .bind = bind_backward});
}

}  // namespace hr::ops
