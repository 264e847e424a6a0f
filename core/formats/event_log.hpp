// TensorBoard's event files, as far as scalars go.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hr {

struct Scalar {
  std::string tag;
  double value = 0;  // The file holds it as a float32.
};

// Each value under `prefix` and its name.
std::vector<Scalar> tagged(std::string_view prefix, std::span<const std::string> names,
                           std::span<const double> values);

// Appends to this process's file in `folder`, and makes both if need be. There is only one, since
// TensorBoard follows only a folder's latest. Nothing is buffered, and any thread may call this.
void log_scalars(std::string_view folder, int64_t step, std::span<const Scalar> scalars);

}  // namespace hr
