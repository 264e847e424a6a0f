// Resizing, sampling and normalizing images, and the spectra of signals.
#include "graph/ops/images.hpp"

#include <cmath>

#include "formats/onnx/export/node_export.hpp"

namespace hr::onnx {
namespace {

constexpr int kSource = 0;
constexpr int kSize = 1, kScales = 2, kRoi = 3;  // Of dynamic_resize.

Ref filled(NodeExport& op, Ref value, int64_t count) {
  return op.add("Expand", {value, op.integers({count})});
}

Refs resize(NodeExport& op) {
  const Attributes& attributes = op.attributes();
  const Integers axes = ops::resized_axes(op);
  const auto text = [&](std::string_view name) { return Setting{name, attributes.text(name)}; };
  Setting coordinates = text("coordinate_transformation_mode");
  if (attributes.text(coordinates.name) == "half_pixel_symmetric") {
    op.state().document.require_opset(19);
  }
  Settings settings{{"axes", axes},
                    text("mode"),
                    text("nearest_mode"),
                    text("keep_aspect_ratio_policy"),
                    {"antialias", attributes.flag("antialias")},
                    {"cubic_coeff_a", attributes.number("cubic_coeff_a")}};
  // Otherwise it changes nothing, and ONNX Runtime refuses it.
  if (attributes.text("mode") == "cubic" || attributes.flag("antialias")) {
    settings.push_back({"exclude_outside", attributes.flag("exclude_outside")});
  }
  if (op.has(kRoi)) {
    coordinates.value = "tf_crop_and_resize";
    settings.push_back({"extrapolation_value", attributes.number("extrapolation_value")});
  }
  settings.push_back(coordinates);

  Ref scales = op.input(kScales);
  Ref sizes;
  if (attributes.has("scale_factor")) {
    scales = filled(op, op.scalar(attributes.number("scale_factor")), std::ssize(axes));
  } else if (attributes.has("size")) {
    Integers size = attributes.integers("size");
    size.resize(axes.size(), int64_t{size.front()});
    sizes = op.integers(size);
  } else if (!scales) {
    sizes = filled(op, op.int64_input(kSize), std::ssize(axes));
  }
  return op.add_main("Resize", {op.input(kSource), op.input(kRoi), scales, sizes}, settings);
}

Refs grid_sample(NodeExport& op) {
  const Attributes& attributes = op.attributes();
  const std::string& mode = attributes.text("mode");
  op.state().document.require_opset(20);  // It renamed the modes, and allows any rank.
  return op.add_main("GridSample", {op.input(kSource), op.input(1)},
                     {{"mode", mode.starts_with("bi") ? mode.substr(2) : mode},
                      {"padding_mode", attributes.text("padding_mode")},
                      {"align_corners", attributes.flag("align_corners")}});
}

Refs roi_align(NodeExport& op) {
  const Attributes& attributes = op.attributes();
  const char* const rule = attributes.flag("aligned") ? "half_pixel" : "output_half_pixel";
  return op.add_main(
      "RoiAlign", {op.input(kSource), op.input(1), op.int64_input(2)},
      {{"output_height", op.output_shape()[2]},
       {"output_width", op.output_shape()[3]},
       {"spatial_scale", attributes.number("spatial_scale")},
       {"sampling_ratio", std::max<int64_t>(attributes.integer("sampling_ratio"), 0)},
       {"coordinate_transformation_mode", rule}});
}

// pixel_unshuffle is exported as its lowering, since this opset's SpaceToDepth has only one mode.
Refs pixel_shuffle(NodeExport& op) {
  return op.add_main("DepthToSpace", {op.input(kSource)},
                     {{"blocksize", op.attributes().integer("upscale_factor")},
                      {"mode", op.attributes().text("mode")}});
}

Refs channel_norm(NodeExport& op) {
  const Ref x = op.input(kSource);
  Refs inputs{x, op.input(1), op.input(2)};
  if (!op.attributes().flag("affine")) {
    const Ref channels = op.add("Shape", {x}, {{"start", 1}, {"end", 2}});
    inputs[1] = op.add("Expand", {op.scalar(1), channels});
    inputs[2] = op.add("Expand", {op.scalar(0), channels});
  }
  const Setting eps{"epsilon", op.attributes().number("eps")};
  if (!op.attributes().has("num_groups"))
    return op.add_main("InstanceNormalization", inputs, {eps});
  op.state().document.require_opset(21);  // The first with weights for each channel.
  return op.add_main("GroupNormalization", inputs,
                     {eps, {"num_groups", op.attributes().integer("num_groups")}});
}

Refs stft(NodeExport& op) {
  constexpr int kWindow = 1;
  const Attributes& attributes = op.attributes();
  const ops::Framing framing(op);
  const bool batched = op.rank(kSource) == 2;
  Ref x = op.unsqueeze(op.input(kSource), batched ? Integers{2} : Integers{0, 2});
  if (framing.margin > 0) {
    const std::string& mode = attributes.text("pad_mode");
    x = op.add("Pad", {x, op.integers({0, framing.margin, 0, 0, framing.margin, 0})},
               {{"mode", mode == "replicate" ? "edge" : mode}});
  }
  Ref window = op.input(kWindow);
  if (const int64_t spare = framing.n_fft - framing.window; spare > 0) {
    window = op.add("Pad", {window ? window : filled(op, op.scalar(1), framing.window),
                            op.integers({spare / 2, spare - spare / 2})});
  }
  const auto integer = [&](int64_t value) {
    return op.scalar(static_cast<double>(value), DType::int64);
  };
  Ref y = op.add_main("STFT", {x, integer(framing.hop), window, integer(framing.n_fft)},
                      {{"onesided", attributes.flag("onesided")}})
              .front();
  if (attributes.flag("normalized")) y = op.add("Div", {y, op.scalar(std::sqrt(framing.n_fft))});
  y = op.transpose(y, {0, 2, 1, 3});
  return {batched ? y : op.squeeze(y, {0})};
}

}  // namespace

void add_image_exporters(Exporters& table) {
  table["resize"] = table["dynamic_resize"] = resize;
  table["group_norm"] = table["instance_norm"] = channel_norm;
  table["pixel_shuffle"] = pixel_shuffle;
  table["grid_sample"] = grid_sample;
  table["roi_align"] = roi_align;
  table["stft"] = stft;
}

}  // namespace hr::onnx
