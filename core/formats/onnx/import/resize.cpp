// Resize, and Upsample, which it replaced in opset 10.
#include <algorithm>
#include <numeric>

#include "formats/onnx/import/image_rules.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

constexpr std::string_view kCoordinates = "coordinate_transformation_mode";

bool is_old(const NodeView& node) { return node.opset() < 11 || node.message().op == "Upsample"; }

bool crops(const NodeView& node) { return node.text(kCoordinates, "") == "tf_crop_and_resize"; }

Attributes settings_of(const NodeImport& node) {
  const std::string mode(node.text("mode", "nearest"));
  if (is_old(node)) {
    return {{"mode", mode == "bilinear" ? "linear" : mode},
            {std::string(kCoordinates), "asymmetric"},
            {"nearest_mode", "floor"}};
  }
  std::string coordinates(crops(node) ? "half_pixel" : node.text(kCoordinates, "half_pixel"));
  std::string rounding(node.text("nearest_mode", "round_prefer_floor"));
  // Only opsets 11 and 12 have it. It is half a pixel past half_pixel.
  if (coordinates == "tf_half_pixel_for_nn") {
    if (mode != "nearest" || !rounding.ends_with("floor")) {
      unsupported("tf_half_pixel_for_nn, in a mode that does not round down");
    }
    coordinates = "half_pixel";
    rounding = rounding == "floor" ? "round_prefer_ceil" : "ceil";
  }
  return {{"mode", mode},
          {std::string(kCoordinates), coordinates},
          {"nearest_mode", rounding},
          {"cubic_coeff_a", node.number("cubic_coeff_a", -0.75)},
          {"exclude_outside", node.flag("exclude_outside")},
          {"antialias", node.flag("antialias") && mode != "nearest"}};
}

// Before opset 13, an input that is left out is an empty one.
Term present(const NodeImport& node, size_t index) {
  const Term input = node.optional_input(index);
  return input && input.shape() != Shape{0} ? input : Term();
}

// A list with `count` numbers.
Term counted(Term list, int64_t count, std::string_view name) {
  if (list.rank() != 1 || !unify(list.shape()[0], count)) {
    fail(Code::format, quote(name), " must have ", count, " numbers, not shape ", list.shape());
  }
  return with_extent(list, 0, count);
}

// In float32, and as a constant if the file decides it: it is no weight, to be trained.
Term as_setting(Term list) {
  list = cast(list, DType::float32);
  if (!is_fixed(list)) return list;
  return {list.builder(), list.builder().add_constant(builder_of(list).evaluate(list.id()))};
}

class Resizing {
 public:
  explicit Resizing(const NodeImport& node) : node_(node), settings_(settings_of(node)) {
    axes_.resize(node.input(0).rank());
    std::iota(axes_.begin(), axes_.end(), 0);
    axes_ = node.integers("axes", axes_);
    for (int64_t& axis : axes_) axis = normalize_axis(axis, node.input(0).rank());
    Integers sorted = axes_;
    std::ranges::sort(sorted);
    if (std::ranges::adjacent_find(sorted) != sorted.end()) {
      fail(Code::format, "'axes' has an axis twice");
    }
    if (is_old(node)) return;
    const Term roi = present(node, 1);
    if (!crops(node)) return;
    if (!roi) fail(Code::format, "tf_crop_and_resize needs 'roi'");
    roi_ = as_setting(counted(roi, 2 * count(), "roi"));
  }

  int64_t count() const { return std::ssize(axes_); }

  // One node for each scale, since `resize` takes only one.
  Term by_fixed_scales(Term x, const std::vector<double>& scales) {
    if (std::ssize(scales) != count()) fail(Code::format, "it needs ", count(), " scales");
    for (auto scale = scales.begin(); scale != scales.end(); ++scale) {
      if (*scale == 1 || std::find(scales.begin(), scale, *scale) != scale) continue;
      if (!(*scale > 0)) fail(Code::format, "'scales' must be positive, but has ", *scale);
      Integers axes;
      for (int64_t index = 0; index < count(); ++index) {
        if (scales[index] == *scale) axes.push_back(axes_[index]);
      }
      Attributes settings = settings_;
      settings.set("axes", axes);
      settings.set("scale_factor", *scale);
      if (is_old(node_) && *scale < 1) settings.set("nearest_mode", "ceil");
      x = emit("resize", {x}, settings);
    }
    return x;
  }

  Term by_scales(Term x, Term scales) {
    scales = counted(scales, count(), "scales");
    if (is_fixed(scales) && !roi_) return by_fixed_scales(x, numbers_in(scales));
    scales = without_leading_ones(as_setting(scales));
    if (node_.message().op == "Resize" && is_old(node_) && settings_.text("mode") == "nearest") {
      // Opset 10 rounds up on the axes that shrink.
      settings_.set("nearest_mode", "ceil");
      x = by_computed_scales(x, emit("minimum", {scales, scales.scalar(1)}));
      settings_.set("nearest_mode", "floor");
      scales = emit("maximum", {scales, scales.scalar(1)});
    }
    return by_computed_scales(x, scales);
  }

  Term to_sizes(Term x, Term sizes) {
    const std::string policy(node_.text("keep_aspect_ratio_policy", "stretch"));
    settings_.set("keep_aspect_ratio_policy", policy);
    const Symbols symbols = sizes.symbols().value_or(Symbols(count()));
    // Leaving out the batch and the channels keeps their extents known, or named.
    int64_t kept = 0;
    while (policy == "stretch" && !roi_ && kept < count() && symbols[kept].value != kUnknown &&
           symbols[kept].value == x.shape()[static_cast<int>(axes_[kept])] &&
           symbols[kept].known == is_known(symbols[kept].value)) {
      ++kept;
    }
    if (kept == count()) return x;
    axes_.erase(axes_.begin(), axes_.begin() + kept);
    if (roi_ || !std::all_of(symbols.begin() + kept, symbols.end(), std::mem_fn(&Symbol::known))) {
      return dynamically(x, kept > 0 ? slice(sizes, 0, kept, INT64_MAX) : sizes, Term());
    }
    Integers size;
    for (const Symbol symbol : std::span(symbols).subspan(kept)) size.push_back(symbol.value);
    settings_.set("axes", axes_);
    settings_.set("size", size);
    return emit("resize", {x}, settings_);
  }

 private:
  // Exporters join the scales of the batch and the channels to those that they compute.
  Term without_leading_ones(Term scales) {
    const Node* joined = builder_of(scales).producer(scales.id());
    if (roi_ || joined == nullptr || joined->op->name != "concat") return scales;
    const Term first(scales.builder(), joined->inputs[0]);
    if (!is_fixed(first) || first.shape()[0] == count()) return scales;
    const std::vector<double> numbers = numbers_in(first);
    if (std::ranges::count(numbers, 1.0) != std::ssize(numbers)) return scales;
    axes_.erase(axes_.begin(), axes_.begin() + std::ssize(numbers));
    return slice(scales, 0, std::ssize(numbers), INT64_MAX);
  }

  Term by_computed_scales(Term x, Term scales) const {
    Terms sides;
    for (const int64_t axis : axes_) sides.push_back(extent(x, static_cast<int>(axis)));
    const Term sizes = cast(concatenate(sides), DType::float32) * scales;
    return dynamically(x, cast(sizes, DType::int64), scales);
  }

  Term dynamically(Term x, Term sizes, Term scales) const {
    Attributes settings = settings_;
    settings.set("axes", axes_);
    settings.set("extrapolation_value", node_.number("extrapolation_value", 0));
    return emit("dynamic_resize", {x, sizes, scales, roi_}, settings);
  }

  const NodeImport& node_;
  Attributes settings_;
  Integers axes_;
  Term roi_;
};

Term resized(const NodeImport& node, Term x) {
  if (x.rank() == 0) fail(Code::format, "its input has no axes");
  Resizing resizing(node);
  if (resizing.count() == 0) fail(Code::format, "'axes' is empty");
  if (const AttributeMessage* listed = node.find("scales")) {
    const std::vector<float> scales = listed->numbers();
    return resizing.by_fixed_scales(x, {scales.begin(), scales.end()});
  }
  if (is_old(node)) return resizing.by_scales(x, node.input(1));
  const Term scales = present(node, 2);
  if (static_cast<bool>(scales) == static_cast<bool>(present(node, 3))) {
    fail(Code::format, "it needs exactly one of 'scales' and 'sizes'");
  }
  if (scales) return resizing.by_scales(x, scales);
  return resizing.to_sizes(x,
                           cast(counted(node.input(3), resizing.count(), "sizes"), DType::int64));
}

// Masks are resized too, and float32 holds their bytes exactly.
Terms resize(const NodeImport& node) {
  const Term x = node.input(0);
  if (size_of(x.dtype()) > 1 || node.text("mode", "nearest") != "nearest") {
    return {resized(node, x)};
  }
  return {cast(resized(node, cast(x, DType::float32)), x.dtype())};
}

}  // namespace

void add_resize_rules(Rules& rules) {
  rules.insert(rules.end(),
               {{"Resize",
                 {"antialias", "axes", kCoordinates, "cubic_coeff_a", "exclude_outside",
                  "extrapolation_value", "keep_aspect_ratio_policy", "mode", "nearest_mode"},
                 resize},
                {"Upsample", {"mode", "scales"}, resize}});
}

}  // namespace hr::onnx
