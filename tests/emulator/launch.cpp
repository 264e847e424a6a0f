// Checks a launch against the limits of the chip, and queues it.
#include <algorithm>
#include <bit>
#include <map>

#include "base/sizes.hpp"
#include "grid.hpp"
#include "machine.hpp"
#include "streams.hpp"

namespace emulator {
namespace {

constexpr size_t kArgumentLimit = 4096;

// Of the kernels that have asked for more than the default.
std::map<const void*, size_t>& dynamic_shared_limits() {
  static auto* const limits = new std::map<const void*, size_t>;
  return *limits;
}

uint64_t occupancy(uint64_t threads, size_t shared_bytes) {
  const Chip& chip = machine().chip;
  const int64_t taken = static_cast<int64_t>(shared_bytes) + chip.reserved_shared_bytes;
  return std::min({chip.blocks, chip.threads / hr::round_up(static_cast<int64_t>(threads), 32),
                   chip.shared_bytes / std::max<int64_t>(taken, 1)});
}

// Without machine code, the driver has to compile the PTX, and cannot read a newer toolkit's.
void require_code() {
  if (machine().machine_code == 0 && machine().driver_version < CUDART_VERSION) {
    refuse(cudaErrorUnsupportedPtxVersion, "the PTX was compiled with an unsupported toolchain");
  }
}

void check_extents(const char* what, dim3 size, dim3 limit, uint64_t most) {
  if (size.x > limit.x || size.y > limit.y || size.z > limit.z || volume(size) == 0 ||
      volume(size) > most) {
    refuse(cudaErrorInvalidConfiguration, "a ", what, " cannot be ", size.x, " x ", size.y, " x ",
           size.z);
  }
}

void check_limits(const GridShape& shape, const KernelCall& kernel) {
  check_extents("grid", shape.blocks, {INT32_MAX, 65535, 65535}, UINT64_MAX);
  check_extents("block", shape.threads, {1024, 1024, 64}, 1024);
  if (kernel.argument_bytes > kArgumentLimit) {
    refuse(cudaErrorInvalidValue, kernel.argument_bytes, " bytes of arguments are too many");
  }
  const size_t shared_limit =
      dynamic_shared_limits().try_emplace(kernel.function, kStaticSharedLimit).first->second;
  if (shape.dynamic_shared_bytes > shared_limit) {
    refuse(cudaErrorInvalidValue, shape.dynamic_shared_bytes,
           " bytes of dynamic shared memory are more than this kernel's ", shared_limit);
  }
  const uint64_t resident =
      machine().chip.multiprocessors * occupancy(volume(shape.threads), shape.dynamic_shared_bytes);
  if (shape.cooperative && volume(shape.blocks) > resident) {
    refuse(cudaErrorCooperativeLaunchTooLarge, "a cooperative launch of ", volume(shape.blocks),
           " blocks, where ", resident, " can be resident");
  }
}

// What the arguments point into. A kernel cannot follow pointers that are stored in device memory.
std::vector<const Allocation*> reachable_memory(const KernelCall& kernel, int device) {
  std::vector<const Allocation*> allocations;
  for (const uintptr_t word : kernel.words) {
    const Allocation* allocation = find_allocation(std::bit_cast<const void*>(word));
    if (allocation == nullptr) {
      // Stale addresses linger in padding, unless the compiler can clear it.
      if (kClearsPadding && is_pageable_host_memory(word)) {
        refuse(cudaErrorIllegalAddress, "a pointer to pageable host memory was passed to ",
               kernel.signature);
      }
    } else if (kClearsPadding && allocation->device != device && allocation->device != kPinned) {
      refuse(cudaErrorIllegalAddress, "another device's memory was passed to ", kernel.signature);
    } else {
      allocations.push_back(allocation);
    }
  }
  return allocations;
}

Work work_of(const GridShape& shape, KernelCall kernel, int device) {
  check_limits(shape, kernel);
  const auto with_parameters = [shape, device, rebind = kernel.rebind,
                                function = kernel.function](const cudaKernelNodeParams& given) {
    if (given.func != function) refuse(cudaErrorInvalidValue, "a node is given another kernel");
    return work_of({given.gridDim, given.blockDim, given.sharedMemBytes, shape.cooperative},
                   rebind(function, given.kernelParams), device);
  };
  return {.kind = shape.cooperative ? "cooperative_kernel" : "kernel",
          .allocations = reachable_memory(kernel, device),
          .run = [shape, thread = std::move(kernel.run_thread)] { run_grid(shape, thread); },
          .arguments = kernel.words,
          .with_parameters = with_parameters};
}

}  // namespace

void KernelCall::add_argument(std::span<const std::byte> bytes) {
  argument_bytes += bytes.size();
  for (; bytes.size() >= sizeof(uintptr_t); bytes = bytes.subspan(sizeof(uintptr_t))) {
    std::memcpy(&words.emplace_back(), bytes.data(), sizeof(uintptr_t));
  }
}

cudaError_t load_kernels() {
  return call([] { require_code(); });
}

cudaError_t launch(const cudaLaunchConfig_t& config, KernelCall kernel) {
  const bool cooperative = std::ranges::any_of(
      std::span(config.attrs, config.numAttrs),
      [](const cudaLaunchAttribute& attribute) { return attribute.val.cooperative != 0; });
  const GridShape shape{config.gridDim, config.blockDim, config.dynamicSmemBytes, cooperative};
  return call([&] {
    Stream& stream = find_stream(config.stream);
    if (stream.device() != current_device()) {
      refuse(cudaErrorInvalidResourceHandle, "a launch on a stream of another device");
    }
    require_code();
    stream.submit(work_of(shape, std::move(kernel), stream.device()));
  });
}

cudaError_t allow_dynamic_shared_bytes(const void* function, int bytes) {
  return call([&] {
    if (bytes < 0 || bytes > machine().chip.most_shared_bytes_of_a_block()) {
      refuse(cudaErrorInvalidValue, "a block cannot have ", bytes, " bytes of shared memory");
    }
    dynamic_shared_limits()[function] = bytes;
  });
}

cudaError_t resident_blocks(int* blocks, int threads, size_t dynamic_shared_bytes) {
  return call([&] {
    check_extents("block", threads, 1024, 1024);
    *blocks = static_cast<int>(occupancy(threads, dynamic_shared_bytes));
  });
}

}  // namespace emulator
