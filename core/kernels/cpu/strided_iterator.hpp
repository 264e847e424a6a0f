#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/strided.hpp"

namespace hr::cpu {

// A position in a loop that is not empty. It divides once, and then counts as an odometer does.
class StridedIterator {
 public:
  StridedIterator(int rank, const int64_t* extent, int64_t index)
      : last_(rank - 1), extent_(extent) {
    for (int axis = last_; axis >= 0 && index != 0; index /= extent[axis--]) {
      position_[axis] = index % extent[axis];
    }
  }

  int64_t offset(const int64_t* strides) const {
    int64_t offset = 0;
    for (int axis = 0; axis <= last_; ++axis) offset += position_[axis] * strides[axis];
    return offset;
  }

  // A row is a run of the last axis.
  int64_t left_in_row() const { return extent_[last_] - position_[last_]; }

  // Moves `count` elements on. Calls visit(elements passed, elements) at each part of a row.
  template <class Visit>
  void advance(int64_t count, Visit visit) {
    for (int64_t passed = 0, size = 0; passed < count; passed += size) {
      size = std::min(left_in_row(), count - passed);
      visit(passed, size);
      position_[last_] += size;
      for (int axis = last_; axis > 0 && position_[axis] == extent_[axis]; --axis) {
        position_[axis] = 0;
        ++position_[axis - 1];
      }
    }
  }

 private:
  int last_;
  const int64_t* extent_;
  int64_t position_[StridedLoop::kMaxAxes] = {};
};

}  // namespace hr::cpu
