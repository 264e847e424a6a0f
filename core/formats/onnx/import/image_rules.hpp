// The part of add_image_rules that has a file of its own.
#pragma once

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {

void add_resize_rules(Rules& rules);

}  // namespace hr::onnx
