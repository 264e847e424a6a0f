// Where a parameter's values come from.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/tensor.hpp"

namespace hr {

// A distribution. Those that users choose by PyTorch's names are in initializers.hpp.
struct Initializer {
  enum class Kind : uint8_t { constant, uniform, normal, truncated_normal, orthogonal };
  Kind kind = Kind::constant;
  double scale = 0;  // The constant, half the range, the standard deviation or the gain.
  double center = 0;

  // The bounds of a truncated normal.
  double low = 0;
  double high = 0;

  // PyTorch's default for a layer in which each output has `fan_in` inputs.
  static Initializer for_fan_in(int64_t fan_in);

  // "uniform", "normal", "zeros" or "ones".
  static Initializer named(std::string_view name, const Shape& shape);

  // On the host, so that every device starts from the same bits.
  Tensor draw(const Shape& shape, uint64_t key) const;
};

// `value` if it is float32, and a converted copy if it is float64. `name` is for the refusal.
Tensor as_weights(std::string_view name, const Tensor& value);

}  // namespace hr
