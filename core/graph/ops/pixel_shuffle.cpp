// Moving blocks of pixels into the channels, and back. Each is one transpose of six axes, in
// whichever layout the images are.
#include "graph/ops/channels.hpp"
#include "graph/ops/images.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0;

bool grows(const Operands& op) { return op.attributes().has("upscale_factor"); }

int64_t factor_of(const Operands& op) {
  constexpr int64_t kLargest = 1 << 24;
  const char* const name = grows(op) ? "upscale_factor" : "downscale_factor";
  const int64_t factor = op.attributes().integer(name);
  if (factor < 1 || factor > kLargest) {
    fail(Code::value, name, " must be from 1 to ", kLargest, ", not ", factor);
  }
  return factor;
}

ValueTypes infer(const Operands& op) {
  Shape y = op.shape(kX);
  if (y.rank() != 4)
    fail(Code::shape, op.describe(kX), " must be (batch, channels, height, width)");
  for (int axis = 1; axis < 4; ++axis) {
    const int64_t factor = factor_of(op) * (axis == 1 ? factor_of(op) : 1);
    if (!is_known(y[axis])) {
      y[axis] = kUnknown;
    } else if (grows(op) != (axis == 1)) {
      y[axis] = checked_multiply(y[axis], factor);
    } else if (y[axis] % factor == 0) {
      y[axis] /= factor;
    } else {
      fail(Code::shape, "axis ", axis, " of ", op.describe(kX), " is not a multiple of ", factor);
    }
  }
  return {{op.dtype(kX), y}};
}

// The axes are letters: the batch n, the channel c, a block's row h and column w, and a pixel's row
// i and column j within its block.
Terms lower(const Lowering& op) {
  const Term x = op.input(kX);
  const bool last = op.emitter().is_in_api_layout(x.id());
  const std::string depth = op.attributes().text("mode") == "CRD" ? "cij" : "ijc";
  const std::string deep = last ? "nhw" + depth : "n" + depth + "hw";
  const std::string wide = last ? "nhiwjc" : "nchiwj";
  const std::string& from = grows(op) ? deep : wide;
  const std::string& to = grows(op) ? wide : deep;

  const Term factor = x.integers({factor_of(op)});
  Terms split;
  for (const char letter : from) {
    const size_t axis = std::string_view("nchw").find(letter);
    Term size = axis < 4 ? extent(x, static_cast<int>(axis)) : factor;
    if (letter == 'c' && grows(op)) size = size / factor / factor;
    if ((letter == 'h' || letter == 'w') && !grows(op)) size = size / factor;
    split.push_back(size);
  }
  Integers axes;
  for (const char letter : to) axes.push_back(static_cast<int64_t>(from.find(letter)));
  Term y = emit("transpose", {reshape(last ? to_own_layout(x) : x, concatenate(split))},
                {{"axes", axes}});
  if (grows(op)) {
    const int rows = last ? 1 : 2;
    y = flatten(flatten(y, rows + 2, rows + 3), rows, rows + 1);
  } else {
    y = last ? flatten(y, 3, 5) : flatten(y, 1, 3);
  }
  return {last ? from_own_layout(y) : y};
}

}  // namespace

void add_pixel_shuffle(Table& table) {
  using enum AttributeType;
  const AttributeSpec mode = choice_attribute("mode", {"CRD", "DCR"},
                                              "The channels that make one block are neighbours in "
                                              "\"CRD\", as in PyTorch. In \"DCR\", those "
                                              "that make one pixel are, as in TensorFlow.");
  table.push_back({.name = "pixel_shuffle",
                   .doc =
                       "Turns (batch, channels * r * r, height, width) into (batch, channels, "
                       "height * r, width * r), where r is `upscale_factor`. It takes any dtype.",
                   .inputs = {{"x"}},
                   .attributes = {{"upscale_factor", integer}, mode},
                   .order = "x, upscale_factor, *",
                   .infer = infer,
                   .lower = lower});
  table.push_back({.name = "pixel_unshuffle",
                   .doc = "The inverse of `pixel_shuffle`.",
                   .inputs = {{"x"}},
                   .attributes = {{"downscale_factor", integer}, mode},
                   .order = "x, downscale_factor, *",
                   .infer = infer,
                   .lower = lower});
}

}  // namespace hr::ops
