#pragma once

#include <cuda_runtime.h>

#include <bit>
#include <cstdint>

namespace hr::cuda {

// Division by a number that the host knows, in three instructions where a GPU's own takes about
// twenty. Both numbers are below 2^31, and the divisor is positive.
class Divisor {
 public:
  struct Result {
    int quotient;
    int remainder;
  };

  // 2^32 + multiplier_ is the least integer above 2^(32 + shift_) / value.
  explicit Divisor(int64_t value)
      : value_(static_cast<int>(value)),
        shift_(std::bit_width(static_cast<uint64_t>(value - 1))),
        multiplier_(static_cast<uint32_t>((uint64_t{1} << (32 + shift_)) / value + 1)) {}

  __host__ __device__ int value() const { return value_; }

  __host__ __device__ Result divide(int dividend) const {
    const auto bits = static_cast<uint32_t>(dividend);
    const auto high = static_cast<uint32_t>(uint64_t{bits} * multiplier_ >> 32);
    const auto quotient = static_cast<int>((high + bits) >> shift_);
    return {quotient, dividend - quotient * value_};
  }

 private:
  int value_;
  uint32_t shift_;
  uint32_t multiplier_;
};

}  // namespace hr::cuda
