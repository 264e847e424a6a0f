// Copies to the device with nothing but the CUDA runtime: the baseline of the transferer.
// For each line "pinned|pageable BYTES COPIES" of its input, it prints the bytes a second.
#include <cuda_runtime.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::cerr << "bare_copy: " << cudaGetErrorString(status) << '\n';
  std::exit(EXIT_FAILURE);
}

// Pinned copies are queued back to back. The host waits for each pageable one, as cudaMemcpy does.
double measure(bool pinned, size_t bytes, int copies, cudaStream_t stream) {
  void* on_device = nullptr;
  void* in_pinned = nullptr;
  check(cudaMalloc(&on_device, bytes));
  check(cudaHostAlloc(&in_pinned, bytes, cudaHostAllocPortable));
  std::memset(in_pinned, 1, bytes);
  const std::vector<char> in_pageable(bytes, 1);
  const void* source = pinned ? in_pinned : in_pageable.data();

  const auto seconds_for = [&](int count) {
    const auto start = std::chrono::steady_clock::now();
    for (int copy = 1; copy <= count; ++copy) {
      check(cudaMemcpyAsync(on_device, source, bytes, cudaMemcpyDefault, stream));
      if (!pinned || copy == count) check(cudaStreamSynchronize(stream));
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  seconds_for(2);
  const double rate = static_cast<double>(bytes) * copies / seconds_for(copies);
  check(cudaFreeHost(in_pinned));
  check(cudaFree(on_device));
  return rate;
}

}  // namespace

int main() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  std::string kind;
  size_t bytes = 0;
  int copies = 0;
  while (std::cin >> kind >> bytes >> copies) {
    std::cout << measure(kind == "pinned", bytes, copies, stream) << '\n' << std::flush;
  }
}
