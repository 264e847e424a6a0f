// What the ops that augment images share.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "graph/ops/families.hpp"
#include "kernels/augmentation.hpp"

namespace hr::ops {

void add_augmentation(Table& table);
void add_boxes(Table& table);
void add_mixup(Table& table);
void add_random_crops(Table& table);

// In the order of their enums.
inline constexpr auto kPaddingModes =
    std::to_array<std::string_view>({"constant", "edge", "reflect", "symmetric"});
inline constexpr auto kCropFilters =
    std::to_array<std::string_view>({"bilinear", "bicubic", "nearest", "nearest-exact"});

template <class Choice, size_t Count>
Choice choice_among(const std::array<std::string_view, Count>& names, std::string_view name) {
  return static_cast<Choice>(std::ranges::find(names, name) - names.begin());
}

// `x`, whose first axis is the batch, with axes of 1 after that until it has `rank`.
inline Term per_image(Term x, int rank) {
  while (x.rank() < rank) x = unsqueeze(x, 1);
  return x;
}

// Of input 0, once it is known to be (batch, ..., height, width).
Shape image_shape(const Operands& op);

// The attribute with which several layers draw the same numbers, and the stream that it leads to.
AttributeSpec seed_attribute();
int64_t augmentation_stream(const Lowering& op);

// The attributes for a range of areas and a range of aspect ratios.
void require_scale_and_ratio(const Attributes& attributes, double largest_scale);

// The rows and the columns of a box for each image of input 0. `settings` are draw_boxes's.
Terms draw_boxes(const Lowering& op, BoxDraw::Kind kind, Attributes settings);

}  // namespace hr::ops
