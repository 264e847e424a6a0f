// `resize` and `dynamic_resize`. Both lower to `resample`, which takes the images in whichever
// layout they are, and makes one pass for each axis that changes.
#include <algorithm>
#include <cmath>

#include "graph/ops/channels.hpp"
#include "graph/ops/images.hpp"
#include "kernels/resampling.hpp"

namespace hr::ops {
namespace {

// `resize` has only x. It leaves the primitive's `size` empty, and keeps its attributes.
constexpr int kX = 0, kSize = 1, kScales = 2, kRoi = 3, kOutputGradient = 4;

constexpr int64_t kLongest = int64_t{1} << 40;

// What becomes of one axis.
struct Target {
  int axis;
  int64_t extent = kUnknown;
  float scale = 1;
};

template <class Choice>
Choice choice_of(const Operands& op, std::string_view name) {
  const auto& choices =
      std::ranges::find(op.node().op->attributes, name, &AttributeSpec::name)->choices;
  return static_cast<Choice>(std::ranges::find(choices, op.attributes().text(name)) -
                             choices.begin());
}

int64_t whole_extent(float extent) {
  if (extent <= static_cast<float>(kLongest)) return static_cast<int64_t>(extent);
  fail(Code::shape, "an axis cannot be resized to ", extent, " elements");
}

// One for each of `count` axes.
Symbols wanted_sizes(const Operands& op, size_t count) {
  Symbols sizes;
  if (op.attributes().has("size")) {
    for (const int64_t size : op.attributes().integers("size")) sizes.push_back({size, true});
  } else {
    op.require_integers(kSize);
    sizes = op.symbols(kSize);
  }
  if (sizes.size() == 1) sizes.resize(count, Symbol(sizes.front()));
  if (sizes.size() != count) {
    fail(Code::shape, "size must have one number, or one for each of the ", count,
         " axes that are resized, but has ", sizes.size());
  }
  for (const auto& [size, known] : sizes) {
    if (known && (size < 0 || size > kLongest)) {
      fail(Code::value, "size must be from 0 to ", kLongest, ", not ", size);
    }
  }
  return sizes;
}

// In float32, as the taps are placed.
void scale_by_factor(const Operands& op, std::vector<Target>& targets) {
  const float scale = float_attribute(op, "scale_factor");
  if (!(scale > 0) || !std::isfinite(scale)) {
    fail(Code::value, "scale_factor must be finite and positive, but is ", scale);
  }
  for (Target& target : targets) {
    const int64_t extent = op.shape(kX)[target.axis];
    target.scale = scale;
    if (scale == 1) {
      target.extent = extent;
    } else if (is_known(extent)) {
      target.extent = whole_extent(static_cast<float>(extent) * scale);
    }
  }
}

void scale_to_size(const Operands& op, std::vector<Target>& targets) {
  const Symbols sizes = wanted_sizes(op, targets.size());
  const Shape x = op.shape(kX);
  bool known = true;
  for (size_t index = 0; index < targets.size(); ++index) {
    Target& target = targets[index];
    target.extent = sizes[index].value;
    known = known && sizes[index].known && is_known(x[target.axis]);
    if (x[target.axis] <= 0) continue;
    target.scale = static_cast<float>(target.extent) / static_cast<float>(x[target.axis]);
  }
  const std::string& policy = op.attributes().text("keep_aspect_ratio_policy");
  if (policy == "stretch") return;
  const auto [least, most] = std::ranges::minmax(targets, {}, &Target::scale);
  for (Target& target : targets) {
    target.scale = policy == "not_larger" ? least.scale : most.scale;
    const float extent = std::round(target.scale * static_cast<float>(x[target.axis]));
    target.extent = known ? whole_extent(extent) : kUnknown;
  }
}

std::vector<Target> targets_of(const Operands& op) {
  std::vector<Target> targets;
  for (const int64_t axis : resized_axes(op)) targets.push_back({static_cast<int>(axis)});
  op.attributes().has("scale_factor") ? scale_by_factor(op, targets) : scale_to_size(op, targets);
  return targets;
}

ValueTypes infer_resized(const Operands& op) {
  Shape y = op.float_shape(kX);
  for (const Target& target : targets_of(op)) {
    if (y[target.axis] == 0 && target.extent > 0) {
      fail(Code::shape, "an axis of 0 elements cannot be resized to ", target.extent);
    }
    y[target.axis] = target.extent;
  }
  return floats(y);
}

void require_settings(const Operands& op, bool scaled) {
  const Attributes& attributes = op.attributes();
  if (attributes.flag("antialias") && attributes.text("mode") == "nearest") {
    fail(Code::value, "antialias needs the mode 'linear' or 'cubic'");
  }
  if (!std::isfinite(float_attribute(op, "cubic_coeff_a"))) {
    fail(Code::value, "cubic_coeff_a must be finite");
  }
  if (scaled && attributes.text("keep_aspect_ratio_policy") != "stretch") {
    fail(Code::value, "keep_aspect_ratio_policy goes with a size, not with a scale");
  }
}

ValueTypes infer_fixed(const Operands& op) {
  const bool scaled = op.attributes().has("scale_factor");
  if (scaled == op.attributes().has("size")) {
    fail(Code::value, "it needs either size or scale_factor", scaled ? ", not both" : "");
  }
  require_settings(op, scaled);
  return infer_resized(op);
}

ValueTypes infer_dynamic(const Operands& op) {
  require_settings(op, op.has(kScales));
  for (const int input : {kScales, kRoi}) {
    const Shape wanted{std::ssize(resized_axes(op)) * (input == kRoi ? 2 : 1)};
    if (op.has(input) && !unify(op.float_shape(input), wanted)) {
      fail(Code::shape, op.describe(input), " must have the shape ", wanted);
    }
  }
  if (op.has(kRoi) && op.attributes().text("coordinate_transformation_mode") != "half_pixel") {
    fail(Code::value, "roi takes the place of coordinate_transformation_mode, so give only one");
  }
  return infer_resized(op);
}

// Whether x is images made of (batch, pixels, channels), by a transpose and a reshape. Those still
// lie with their channels last.
bool is_made_of_tokens(const Emitter& emitter, Term x) {
  const Node* const reshape = emitter.producer(x.id());
  if (x.rank() != 4 || reshape == nullptr || !reshape->op->has(Trait::reshapes)) return false;
  const Node* const transpose = emitter.producer(reshape->inputs[0]);
  return transpose != nullptr && transpose->op->has(Trait::permutes_axes) &&
         permutation({*transpose, emitter.graph().types()}) == Integers{0, 2, 1};
}

Terms lower(const Lowering& op) {
  const Term x = op.input(kX);
  const bool moved =
      op.emitter().is_in_api_layout(x.id()) ||
      (op.emitter().layout() == Layout::channels_last && is_made_of_tokens(op.emitter(), x));
  Integers axes = resized_axes(op);
  if (moved) {
    for (int64_t& axis : axes) axis = axes_to(Layout::channels_first, x.rank())[axis];
  }
  Attributes settings = op.attributes();
  settings.set("axes", axes);
  const Term size = op.has(kSize) ? op.input(kSize) : x.integers({});
  const Term y =
      emit("resample", {moved ? to_own_layout(x) : x, size, op.input(kScales), op.input(kRoi)},
           settings);
  return {moved ? from_own_layout(y) : y};
}

// ---- The primitives

struct Pass {
  Resampling resampling;
  int64_t index;  // Into `scales` and `roi`.
};

// Axes that shrink come first, and then the inner ones, whose passes have the shortest rows. So
// the slower passes see the fewest elements.
std::vector<Pass> passes_of(const Operands& op) {
  const std::vector<Target> targets = targets_of(op);
  Shape shape = op.shape(kX);
  std::vector<const Target*> order;
  for (const Target& target : targets) {
    const bool placed = op.has(kScales) || op.has(kRoi) || target.scale != 1;
    if (placed || target.extent != shape[target.axis]) order.push_back(&target);
  }
  std::ranges::sort(order, {}, [&](const Target* target) {
    const bool grows = target->extent > shape[target->axis];
    return std::pair(grows, grows ? -target->axis : target->axis);
  });
  const Attributes& attributes = op.attributes();
  std::vector<Pass> passes;
  for (const Target* target : order) {
    const Resampling resampling{
        .axis = around(shape, target->axis, target->axis + 1),
        .outputs = target->extent,
        .scale = target->scale,
        .interpolation = choice_of<Interpolation>(op, "mode"),
        .rounding = choice_of<Rounding>(op, "nearest_mode"),
        .coordinates = choice_of<Coordinates>(op, "coordinate_transformation_mode"),
        .exclude_outside = attributes.flag("exclude_outside"),
        .antialias = attributes.flag("antialias"),
        .cubic_a = float_attribute(op, "cubic_coeff_a"),
        .fill = float_attribute(op, "extrapolation_value")};
    passes.push_back({resampling, target - targets.data()});
    shape[target->axis] = target->extent;
  }
  return passes;
}

// The gradient undoes the passes from the last to the first.
Launch bind_passes(Binder& op, bool backward) {
  const int source = backward ? kOutputGradient : kX;
  const int64_t count = op.output_shape().count();
  if (op.shape(source).count() == 0 || count == 0) {
    return [count](const Frame& frame) { fill(frame, frame.out(), count, 0); };
  }
  std::vector<Pass> passes = passes_of(op);
  if (backward) std::ranges::reverse(passes);
  if (passes.empty() && !backward) return bind_alias(op);
  if (passes.empty()) passes.push_back({{.axis = {1, 1, count}, .outputs = 1}, 0});
  for (const auto& [r, index] : passes) {
    const auto outputs = static_cast<double>(r.axis.outer * r.outputs * r.axis.inner);
    op.binding.work.operations += 2 * outputs * static_cast<double>(most_taps(r));
  }
  return [passes, source, backward, axes = std::ssize(resized_axes(op))](const Frame& frame) {
    const float* const scales = frame.in(kScales);
    const float* const roi = frame.in(kRoi);
    const float* from = frame.in(source);
    for (const Pass& pass : passes) {
      Resampling r = pass.resampling;
      if (scales != nullptr) r.given_scale = scales + pass.index;
      if (roi != nullptr) {
        r.crop_start = roi + pass.index;
        r.crop_stop = r.crop_start + axes;
      }
      const int64_t made = r.axis.outer * (backward ? r.axis.extent : r.outputs) * r.axis.inner;
      float* const to = &pass == &passes.back() ? frame.out().as<float>() : frame.scratch(made);
      (backward ? kernel::resample_gradient : kernel::resample)(frame, r, from, to);
      from = to;
    }
  };
}

void gradient(Backprop& op) {
  op.give(kX, emit("resample_gradient",
                   {op.input(kX), op.input(kSize), op.input(kScales), op.input(kRoi),
                    op.output_gradient()},
                   op.attributes()));
}

std::vector<AttributeSpec> with_settings(std::vector<AttributeSpec> own) {
  using enum AttributeType;
  own.insert(own.end(),
             {choice_attribute("mode", {"nearest", "linear", "cubic"}),
              optional_attribute("axes", integers, "By default, all those after the channels."),
              choice_attribute("coordinate_transformation_mode",
                               {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                "align_corners", "asymmetric"},
                               "Where the outputs lie among the inputs."),
              choice_attribute("nearest_mode",
                               {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
              {"cubic_coeff_a", number, -0.75},
              {"exclude_outside", boolean, 0,
               "Leaves out what lies beyond the edge, instead of repeating the edge."},
              {"antialias", boolean, 0, "Widens the filter by as much as an axis shrinks."},
              choice_attribute("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"},
                               "The last two scale all the axes alike, to fit within `size` or to "
                               "cover it.")});
  return own;
}

}  // namespace

Integers resized_axes(const Operands& op) {
  Integers axes;
  if (!op.attributes().has("axes")) {
    if (op.rank(kX) < 3) {
      fail(Code::shape, op.describe(kX), " has no axis after the channels, so axes must be given");
    }
    for (int axis = 2; axis < op.rank(kX); ++axis) axes.push_back(axis);
    return axes;
  }
  for (const int64_t given : op.attributes().integers("axes")) {
    const int axis = normalize_axis(given, op.rank(kX));
    if (std::ranges::count(axes, axis) > 0) fail(Code::value, "axes has axis ", axis, " twice");
    axes.push_back(axis);
  }
  if (axes.empty()) fail(Code::value, "axes is empty");
  return axes;
}

void add_resize(Table& table) {
  using enum AttributeType;
  const AttributeSpec size =
      optional_attribute("size", integers, "The new extent of each of `axes`, or of them all.");
  const AttributeSpec scale_factor = optional_attribute(
      "scale_factor", number, "In place of `size`. The new extents are rounded down.");
  const AttributeSpec fill{"extrapolation_value", number, 0.0, "Of what `roi` puts outside `x`."};
  table.push_back({.name = "resize",
                   .doc = "Resizes signals, images or volumes by interpolation, as ONNX's Resize "
                          "does. See [Resize](ops.md#resize).",
                   .inputs = {{"x"}},
                   .attributes = with_settings({size, scale_factor}),
                   .order = "x, size, scale_factor, mode, *",
                   .traits = {Trait::costly},
                   .infer = infer_fixed,
                   .lower = lower});
  std::vector<InputSpec> inputs = {
      {"x"},
      sizes("size"),
      {"scales", kOptional,
       "The scale of each of `axes`, if `size` is their extents times these, rounded down."},
      {"roi", kOptional,
       "A part of `x` to resize: where it starts on each of `axes`, and then where it ends. The "
       "first element is at 0, and the last at 1."}};
  table.push_back({.name = "dynamic_resize",
                   .doc = "`resize`, to a size that comes from shapes, or of a part of `x`.\n"
                          "`scales` and `roi` have no gradient.",
                   .inputs = inputs,
                   .attributes = with_settings({fill}),
                   .order = "x, size, mode, *",
                   .traits = {Trait::costly},
                   .infer = infer_dynamic,
                   .lower = lower});
  table.push_back({.name = "resample",
                   .inputs = inputs,
                   .attributes = with_settings({size, scale_factor, fill}),
                   .internal = true,
                   .infer = infer_resized,
                   .bind = [](Binder& op) { return bind_passes(op, false); },
                   .gradient = gradient});
  inputs.front().kind = kShapeOnly;
  inputs.push_back({"dy"});
  table.push_back({.name = "resample_gradient",
                   .inputs = inputs,
                   .attributes = with_settings({size, scale_factor, fill}),
                   .internal = true,
                   .infer = same_floats,
                   .bind = [](Binder& op) { return bind_passes(op, true); }});
}

}  // namespace hr::ops
