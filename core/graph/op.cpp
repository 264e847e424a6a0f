#include "graph/op.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "graph/custom_op.hpp"
#include "graph/ops/augmentation.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/images.hpp"
#include "graph/ops/losses.hpp"

namespace hr {
namespace {

struct Family {
  std::string_view topic;  // Names a section of the reference, and a file in each binding.
  void (*add)(ops::Table&);
};

constexpr Family kFamilies[] = {
    {"activations", ops::add_activations},
    {"activations", ops::add_dropout},
    {"activations", ops::add_softmax},
    {"arithmetic", ops::add_arithmetic},
    {"augmentation", ops::add_augmentation},
    {"augmentation", ops::add_boxes},
    {"augmentation", ops::add_mixup},
    {"augmentation", ops::add_random_crops},
    {"control", ops::add_control_flow},
    {"control", ops::add_custom},
    {"convolution", ops::add_convolution},
    {"convolution", ops::add_transposed_convolution},
    {"convolution", ops::add_volumes},
    {"images", ops::add_grid_sample},
    {"images", ops::add_pixel_shuffle},
    {"images", ops::add_resize},
    {"images", ops::add_roi_align},
    {"losses", ops::add_classification},
    {"losses", ops::add_ctc},
    {"losses", ops::add_losses},
    {"noise", ops::add_noise},
    {"normalization", ops::add_batch_norm},
    {"normalization", ops::add_group_norm},
    {"normalization", ops::add_layer_norm},
    {"normalization", ops::add_response_norm},
    {"pooling", ops::add_pooling},
    {"products", ops::add_einsum},
    {"products", ops::add_products},
    {"products", ops::add_quantization},
    {"reductions", ops::add_cumsum},
    {"reductions", ops::add_reductions},
    {"selection", ops::add_detection},
    {"selection", ops::add_embedding},
    {"selection", ops::add_indexing},
    {"selection", ops::add_selection},
    {"selection", ops::add_sorting},
    {"sequences", ops::add_attention},
    {"sequences", ops::add_rotary},
    {"sequences", ops::add_sequence_masks},
    {"sequences", ops::add_recurrence},
    {"sequences", ops::add_recurrent_layers},
    {"shapes", ops::add_layout},
    {"shapes", ops::add_padding},
    {"shapes", ops::add_parts},
    {"shapes", ops::add_shape_values},
    {"shapes", ops::add_views},
    {"signals", ops::add_signals},
};

}  // namespace

std::string to_string(const Op& op) {
  const auto describe = [](const InputSpec& input) {
    return concat(input.name, input.kind == InputSpec::Kind::optional   ? "?"
                              : input.kind == InputSpec::Kind::variadic ? "..."
                                                                        : "");
  };
  return concat(op.name, "(", join(op.inputs, describe), op.attributes.empty() ? "" : "; ",
                join(op.attributes, std::identity{}), ") -> ",
                op.gives_list() ? "..." : std::to_string(op.output_count()));
}

std::span<const Op> all_ops() {
  static const auto* table = [] {
    auto* ops = new std::vector<Op>;
    for (const auto& [topic, add_family] : kFamilies) {
      const size_t first = ops->size();
      add_family(*ops);
      for (Op& op : std::span(*ops).subspan(first)) op.topic = topic;
    }
    std::ranges::sort(*ops, {}, &Op::name);
    return ops;
  }();
  return *table;
}

const Op& find_op(std::string_view name) {
  const std::span<const Op> ops = all_ops();
  const auto found = std::ranges::lower_bound(ops, name, {}, &Op::name);
  if (found == ops.end() || found->name != name) fail(Code::name, "there is no op ", quote(name));
  return *found;
}

}  // namespace hr
