#include "runtime/profiler/kinds.hpp"

#include <algorithm>
#include <array>

namespace hr {
namespace {

// An op is of the first kind that has a part of its name.
struct Kind {
  std::string_view name;
  std::array<std::string_view, 12> parts;
};

constexpr std::array kKinds = {
    Kind{"convolution", {"conv1d", "conv2d", "conv3d", "conv_transpose", "convolve"}},
    Kind{"fully connected", {"dense", "linear"}},
    Kind{"matrix product", {"matmul", "einsum"}},
    Kind{"recurrent", {"lstm", "gru", "rnn", "recurrent"}},
    Kind{"attention", {"attention", "attend", "rotary", "rotate_halves"}},
    Kind{"embedding", {"embedding"}},
    Kind{"pooling", {"pool"}},
    Kind{"augmentation", {"random_", "mixup"}},
    Kind{"resampling", {"resize", "grid_sample", "roi_align"}},
    Kind{"normalization", {"_norm", "normalize", "standardize"}},
    Kind{"dropout", {"dropout"}},
    Kind{"loss", {"loss", "entropy", "kl_div", "accuracy"}},
    Kind{"activation", {"elu", "sigmoid", "tanh", "silu", "soft", "swish"}},
    Kind{"layout",
         {"shape", "flatten", "squeeze", "transpose", "concat", "slice", "split", "take", "pad",
          "cast", "shuffle"}},
    Kind{"reduction", {"sum", "mean", "max", "min", "prod"}},
};

std::string_view kind_by_name(const Op& op) {
  const auto in_name = [&](std::string_view part) {
    return !part.empty() && op.name.find(part) != std::string_view::npos;
  };
  for (const auto& [name, parts] : kKinds) {
    if (op.elementwise && name != "activation") continue;
    if (std::ranges::any_of(parts, in_name)) return name;
  }
  return op.elementwise ? "elementwise" : "other";
}

// Of the ops that larger layers are spelled out in.
bool is_part(std::string_view kind) {
  constexpr std::array kParts = {"elementwise", "activation", "matrix product",
                                 "reduction",   "layout",     "other"};
  return std::ranges::count(kParts, kind) > 0;
}

}  // namespace

std::string_view kind_of(const Operands& layer, bool learned) {
  const Op& op = *layer.node().op;
  if (learned && op.name == "matmul") return "fully connected";
  if (learned && op.name == "take" && layer.axis("axis", layer.rank(0)) == 0) return "embedding";
  return kind_by_name(op);
}

// A pattern that was raised to one op has the name of one of its layers, which may be any of them.
std::string_view kind_of_row(std::string_view own, std::span<const std::string_view> fused,
                             std::span<const Op* const> primitives) {
  if (!is_part(own)) return own;
  const auto runs = [&](std::string_view kind) {
    return std::ranges::any_of(primitives, [&](const Op* op) { return kind_by_name(*op) == kind; });
  };
  if (runs("attention")) return "attention";
  if (runs("normalization")) return "normalization";
  if (const auto whole = std::ranges::find_if_not(fused, is_part); whole != fused.end()) {
    return *whole;
  }
  return own == "elementwise" && runs("activation") ? "activation" : own;
}

}  // namespace hr
