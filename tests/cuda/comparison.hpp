// Runs the same calls on the CPU's kernels and on the GPU's, and compares all the memory they had.
#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "kernels/context.hpp"
#include "kernels/devices.hpp"
#include "kernels/types.hpp"
#include "tensor/tensor.hpp"

namespace hr::test {

// One back end. Both sides draw the same random numbers, and their buffers pair up in order.
class Side {
 public:
  // Buffers start `misalignment` elements past an aligned address.
  Side(Device& device, int misalignment)
      : kernels(backend_of(device)), device_(device), misalignment_(misalignment) {}

  // A buffer between two poisoned margins, which are compared too.
  template <class T>
  T* put(const std::vector<T>& values) {
    return static_cast<T*>(put(dtype_of<T>(), values.data(), std::ssize(values)));
  }

  void* put(DType dtype, const void* values, int64_t count);

  // Poisoned, so that an element left unwritten shows.
  void* output(DType dtype, int64_t count) { return put(dtype, nullptr, count); }
  float* output(int64_t count) { return static_cast<float*>(output(DType::float32, count)); }

  // Uniform in [low, high).
  std::vector<float> draw(int64_t count, float low = -3, float high = 3);
  float* random(int64_t count, float low = -3, float high = 3) {
    return put(draw(count, low, high));
  }

  // Draws as above, converted to `dtype`.
  void* random(DType dtype, int64_t count, float low, float high);

  // A zeroed record, compared exactly.
  Fault* fault();

  // Ends the calls, and gives every buffer with its margins.
  const std::vector<Tensor>& finish();

  // The floats of one of those. It fails unless both margins are untouched.
  std::vector<float> read(const Tensor& buffer) const;

  Device& device() const { return device_; }

  KernelContext kernels;

 private:
  template <class T>
  static DType dtype_of() {
    static_assert(std::is_floating_point_v<T> || std::is_same_v<T, int64_t>);
    if (std::is_same_v<T, int64_t>) return DType::int64;
    return std::is_same_v<T, float> ? DType::float32 : DType::float64;
  }

  Device& device_;
  int misalignment_;
  std::mt19937_64 random_{1};
  std::vector<Tensor> buffers_;
  std::vector<Fault*> faults_;
};

// Floats may differ by tolerance * max(1, |the CPU's|), and NaN equals NaN. The GPU runs twice, on
// aligned and on misaligned buffers, and must give the same bits both times unless `through_blas`.
void compare(const std::string& label, double tolerance, FunctionRef<void(Side&)> calls,
             bool through_blas = false);

// Sizes on either side of a pack, a warp and a block.
inline constexpr int64_t kCounts[] = {0, 1, 3, 4, 5, 127, 1024, 1031};

// More elements than the emulator's largest grid takes in one pass.
inline constexpr int64_t kManyElements = 70001;

}  // namespace hr::test
