#pragma once

#include <string>

#include "graph/node.hpp"
#include "headrace.h"

namespace hr::c_api {

// It points into `name`.
inline hr_value_info value_info(const std::string& name, const ValueType& type) {
  hr_value_info info{
      .name = name.c_str(), .dtype = static_cast<hr_dtype>(type.dtype), .rank = type.shape.rank()};
  for (int axis = 0; axis < info.rank; ++axis) {
    info.shape[axis] = is_known(type.shape[axis]) ? type.shape[axis] : -1;
    info.axis_names[axis] = extent_name(type.shape[axis]);
  }
  return info;
}

}  // namespace hr::c_api
