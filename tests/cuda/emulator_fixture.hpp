#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "check.hpp"
#include "control.h"
#include "kernels/cuda/device/cuda_device.hpp"
#include "kernels/cuda/simt/launch.cuh"

namespace hr::test {

// The emulated device 0 in given orders, with memory of exactly the size asked for.
class Emulated {
 public:
  explicit Emulated(int thread_order = HR_THREADS_FORWARD, int stream_order = HR_STREAMS_LAZY) {
    hr_emulator_set("thread_order", thread_order);
    hr_emulator_set("stream_order", stream_order);
  }
  Emulated(const Emulated&) = delete;
  Emulated& operator=(const Emulated&) = delete;
  ~Emulated() {
    hr_emulator_recover();
    cudaDeviceSynchronize();  // Before the memory is freed.
  }

  float* allocate(size_t count, bool pinned = false) {
    void* data = nullptr;
    CHECK(hr_emulator_allocate(static_cast<int64_t>(count * sizeof(float)), pinned, &data) == 0);
    return static_cast<float*>(owned_.emplace_back(data, pinned ? cudaFreeHost : cudaFree).get());
  }

  float* pinned(const std::vector<float>& values) {
    float* data = allocate(values.size(), true);
    std::ranges::copy(values, data);
    return data;
  }

  std::vector<float> read(const float* data, size_t count) {
    std::vector<float> values(count);
    device.copy(values.data(), data, static_cast<int64_t>(count * sizeof(float)), Stream::compute);
    return values;
  }

  // Launches a kernel, and waits for it.
  template <class Kernel, class... Arguments>
  void run(const cuda::Grid& grid, Kernel kernel, const Arguments&... arguments) {
    cuda::launch(device.queue(Stream::compute), grid, kernel, arguments...);
    device.synchronize();
  }

  cuda::CudaDevice& device = cuda::cuda_device(0);

 private:
  std::vector<std::unique_ptr<void, cudaError_t (*)(void*)>> owned_;
};

inline constexpr int kThreadOrders[] = {HR_THREADS_FORWARD, HR_THREADS_REVERSE,
                                        HR_THREADS_SHUFFLED};

}  // namespace hr::test
