// Ops that move pixels, or sample between them.
#include "formats/onnx/import/image_rules.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

Rule block_rule(std::string_view onnx_op, std::string_view op, const char* factor) {
  const auto convert = [=](const NodeImport& node) -> Terms {
    return {emit(op, {node.input(0)},
                 {{factor, node.at("blocksize").integer()},
                  {"mode", std::string(node.text("mode", "DCR"))}})};
  };
  return {onnx_op, {"blocksize", "mode"}, convert};
}

// Opset 20 dropped the "bi" from the modes' names.
Terms grid_sample(const NodeImport& node) {
  std::string mode(node.text("mode", "linear"));
  if (mode == "linear" || mode == "cubic") mode = "bi" + mode;
  if (node.input(0).rank() > 5) unsupported("more than three spatial axes");
  return {emit("grid_sample", {node.input(0), node.input(1)},
               {{"mode", mode},
                {"padding_mode", std::string(node.text("padding_mode", "zeros"))},
                {"align_corners", node.flag("align_corners")}})};
}

// The last column of theta, plus each other one times the places along its axis.
Terms affine_grid(const NodeImport& node) {
  Term theta = node.input(0);
  const Term size = node.shape_input(1, "size");
  const int64_t sides = size.rank() == 1 ? size.shape()[0] - 2 : 0;
  if ((sides != 2 && sides != 3) || !unify(theta.shape(), {kUnknown, sides, sides + 1})) {
    fail(Code::format, "'theta' of shape ", theta.shape(), " does not go with a 'size' of shape ",
         size.shape());
  }
  theta = with_extent(with_extent(theta, 1, sides), 2, sides + 1);
  for (int side = 0; side < sides; ++side) theta = unsqueeze(theta, 1);
  const auto column = [&](int64_t index) {
    return squeeze(slice(theta, -1, index, index + 1), -1);
  };
  Term grid = column(sides);
  for (int64_t side = 0; side < sides; ++side) {
    const Term count = slice(size, 0, sides + 1 - side, sides + 2 - side);
    const Term length = cast(count, DType::float32);
    const Term span =
        node.flag("align_corners") ? emit("maximum", {length - 1, length.scalar(1)}) : length;
    Term places = (cast(emit("arange", {count}), DType::float32) * 2.0 + 1 - length) / span;
    while (places.rank() < side + 2) places = unsqueeze(places, -1);
    grid = grid + column(side) * places;
  }
  return {grid};
}

void check_roi_align(const NodeView& node, Features& lacking) {
  if (node.text("mode", "avg") != "avg") lacking.emplace_back("a mode other than 'avg'");
}

Terms roi_align(const NodeImport& node) {
  const std::string_view rule = node.text("coordinate_transformation_mode",
                                          node.opset() < 16 ? "output_half_pixel" : "half_pixel");
  if (rule != "half_pixel" && rule != "output_half_pixel") {
    fail(Code::format, "there is no coordinate_transformation_mode ", quote(rule));
  }
  const Integers size{node.integer("output_height", 1), node.integer("output_width", 1)};
  return {emit("roi_align", {node.input(0), node.input(1), node.input(2)},
               {{"output_size", size},
                {"spatial_scale", node.number("spatial_scale", 1)},
                {"sampling_ratio", node.integer("sampling_ratio", 0)},
                {"aligned", rule == "half_pixel"}})};
}

}  // namespace

void add_image_rules(Rules& rules) {
  add_resize_rules(rules);
  rules.insert(rules.end(), {block_rule("DepthToSpace", "pixel_shuffle", "upscale_factor"),
                             block_rule("SpaceToDepth", "pixel_unshuffle", "downscale_factor"),
                             {"GridSample", {"align_corners", "mode", "padding_mode"}, grid_sample},
                             {"AffineGrid", {"align_corners"}, affine_grid},
                             {"RoiAlign",
                              {"coordinate_transformation_mode", "mode", "output_height",
                               "output_width", "sampling_ratio", "spatial_scale"},
                              roi_align,
                              check_roi_align}});
}

}  // namespace hr::onnx
