// Kernels whose number of results depends on the data. Each writes that number to `found`, and
// may leave anything in the rows after those.
#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "kernels/registry.hpp"
#include "kernels/strided.hpp"
#include "kernels/types.hpp"

namespace hr {

struct Mask {
  int rank = 0;
  int64_t count = 0;  // The product of the extents.
  int64_t extent[StridedLoop::kMaxAxes] = {};
};

HR_PORTABLE void write_coordinates(const Mask& mask, int64_t index, int64_t* row) {
  for (int axis = mask.rank - 1; axis > 0; --axis) {
    row[axis] = index % mask.extent[axis];
    index /= mask.extent[axis];
  }
  if (mask.rank > 0) row[0] = index;
}

struct Suppression {
  const float* boxes = nullptr;            // (batch, count, 4)
  const float* scores = nullptr;           // (batch, classes, count)
  const float* iou_threshold = nullptr;    // One number, as are the next two.
  const float* score_threshold = nullptr;  // May be null.
  const int64_t* max_per_class = nullptr;  // May be null.
  int64_t batch = 0;
  int64_t classes = 0;
  int64_t count = 0;
  int64_t room = 0;       // The rows that each class of each image has: enough for all it may keep.
  bool centered = false;  // A box is its center and its sides, and not two opposite corners.
};

// A box's range along each of its two axes.
struct Box {
  float low[2];
  float high[2];
};

HR_PORTABLE Box box_at(const Suppression& suppression, int64_t image, int64_t index) {
  const float* given = suppression.boxes + (image * suppression.count + index) * 4;
  Box box{};
  for (int axis = 0; axis < 2; ++axis) {
    const float a = given[axis];
    const float b = given[axis + 2];
    box.low[axis] = suppression.centered ? a - b / 2 : (a < b ? a : b);
    box.high[axis] = suppression.centered ? a + b / 2 : (a < b ? b : a);
  }
  return box;
}

HR_PORTABLE float area_of(const Box& box) {
  return (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
}

// Whether the intersection over the union is above `threshold`. Never for boxes that only touch.
HR_PORTABLE bool overlaps(const Box& a, const Box& b, float threshold) {
  Box both{};
  for (int axis = 0; axis < 2; ++axis) {
    both.low[axis] = a.low[axis] > b.low[axis] ? a.low[axis] : b.low[axis];
    both.high[axis] = a.high[axis] < b.high[axis] ? a.high[axis] : b.high[axis];
    if (both.high[axis] <= both.low[axis]) return false;
  }
  return area_of(both) / (area_of(a) + area_of(b) - area_of(both)) > threshold;
}

HR_PORTABLE bool is_candidate(const Suppression& suppression, float score) {
  return suppression.score_threshold == nullptr || score > *suppression.score_threshold;
}

HR_PORTABLE int64_t most_kept(const Suppression& suppression) {
  const int64_t* most = suppression.max_per_class;
  return most != nullptr ? clamp_length(*most, suppression.room) : suppression.room;
}

namespace kernel {

// rows (count, rank) = the coordinates of each true element, in order.
inline constinit Kernel<void(const Mask& mask, const Bool* x, int64_t* rows, int64_t* found)>
    nonzero{"nonzero"};

// rows (batch * classes * room, 3) = the image, class and index of each box that is kept.
inline constinit Kernel<void(const Suppression& suppression, int64_t* rows, int64_t* found)>
    non_max_suppression{"non_max_suppression"};

}  // namespace kernel

}  // namespace hr
