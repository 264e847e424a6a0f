#include "kernels/cuda/device/memory.hpp"

#include <exception>
#include <functional>
#include <utility>

#include "base/error.hpp"
#include "tensor/storage.hpp"

namespace hr::cuda {
namespace {

constexpr int64_t kSpareBytes = int64_t{256} << 20;

BlockCache::System driver_memory(const Context& context, const char* kind,
                                 const std::function<cudaError_t(void**, size_t)>& allocate,
                                 const std::function<cudaError_t(void*)>& release) {
  return {
      .name = concat(kind, " on ", context.description()),
      .allocate = [&context, allocate](int64_t bytes) -> void* {
        const Context::Scope scope(context);
        void* data = nullptr;
        const cudaError_t status = allocate(&data, bytes);
        if (status == cudaErrorMemoryAllocation) return nullptr;
        context.check(status, "allocate memory");
        return data;
      },
      .release =
          [&context, release](void* data) {
            try {
              context.run("free memory", [&] { return release(data); });
            } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
              // The process is ending, or the device has failed and its next use will say so.
            }
          },
  };
}

// Work on the compute stream may still be using a cached block, so its free is queued there too,
// and nobody waits. The driver has the memory back after the next wait for that stream.
BlockCache::System device_memory(Queue compute) {
  const auto allocate = [stream = compute.stream](void** data, size_t bytes) {
    cudaError_t status = cudaMalloc(data, bytes);
    if (status != cudaErrorMemoryAllocation) return status;
    status = cudaStreamSynchronize(stream);
    return status == cudaSuccess ? cudaMalloc(data, bytes) : status;
  };
  const auto release = [stream = compute.stream](void* data) {
    if (cudaFreeAsync(data, stream) == cudaSuccess) return cudaSuccess;
    // Some virtual GPUs have no stream-ordered allocator, and cudaFree does not promise to wait.
    const cudaError_t status = cudaStreamSynchronize(stream);
    return status == cudaSuccess ? cudaFree(data) : status;
  };
  return driver_memory(compute.context, "device memory", allocate, release);
}

// Portable and mapped: the copies and kernels of every device reach it by its host address.
cudaError_t allocate_pinned(void** data, size_t bytes) {
  return cudaHostAlloc(data, bytes, cudaHostAllocPortable | cudaHostAllocMapped);
}

}  // namespace

class DeviceMemory::Lease final : public Storage {
 public:
  Lease(DeviceMemory& memory, BlockCache::Block block)
      : Storage(memory.device_, block.data, block.bytes, {}), memory_(memory) {}
  ~Lease() override {
    if (!inherited_through_fork()) memory_.cache_.give_back({data(), bytes()});
  }

 private:
  DeviceMemory& memory_;
};

DeviceMemory::DeviceMemory(Device& device, Queue compute)
    : device_(device), compute_(compute), cache_(device_memory(compute), kSpareBytes) {}

std::shared_ptr<Storage> DeviceMemory::allocate(int64_t bytes) {
  return std::make_shared<Lease>(*this, cache_.take(bytes));
}

std::shared_ptr<Storage> DeviceMemory::take(const BlockCache::Claim& claim) {
  const std::optional<BlockCache::Block> block = cache_.take(claim);
  return block ? std::make_shared<Lease>(*this, *block) : nullptr;
}

void DeviceMemory::empty_cache() {
  cache_.clear();
  compute_.context.run("finish its work", [&] { return cudaStreamSynchronize(compute_.stream); });
}

class PinnedMemory::Lease final : public Storage {
 public:
  Lease(PinnedMemory& memory, BlockCache::Block block)
      : Storage(host_device(), block.data, block.bytes, {.pinned = true}), memory_(memory) {}
  ~Lease() override {
    if (!inherited_through_fork()) memory_.give_back({{data(), bytes()}, pending().event});
  }

 private:
  PinnedMemory& memory_;
};

PinnedMemory::PinnedMemory(const Context& context)
    : cache_(driver_memory(context, "pinned memory", allocate_pinned, cudaFreeHost), kSpareBytes) {}

std::shared_ptr<Storage> PinnedMemory::allocate(int64_t bytes) {
  reclaim_idle_blocks();
  try {
    return std::make_shared<Lease>(*this, cache_.take(bytes));
  } catch (const Error& error) {
    if (error.code() != Code::memory) throw;
  }
  wait_for_busy_blocks();
  return std::make_shared<Lease>(*this, cache_.take(bytes));
}

void PinnedMemory::empty_cache() {
  wait_for_busy_blocks();
  cache_.clear();
}

void PinnedMemory::give_back(BusyBlock released) noexcept {
  if (!released.last_use) return cache_.give_back(released.block);
  try {
    const std::lock_guard lock(mutex_);
    busy_.push_back(std::move(released));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    // Losing the block is safe, and reusing it too soon is not.
  }
}

// Work finishes roughly in the order of release, so this stops asking at the first busy block.
void PinnedMemory::reclaim_idle_blocks() {
  const std::lock_guard lock(mutex_);
  while (!busy_.empty() && busy_.front().last_use->done()) {
    cache_.give_back(busy_.front().block);
    busy_.pop_front();
  }
}

void PinnedMemory::wait_for_busy_blocks() {
  std::unique_lock lock(mutex_);
  const std::deque<BusyBlock> busy = busy_;
  lock.unlock();
  for (const BusyBlock& block : busy) block.last_use->wait();
  reclaim_idle_blocks();
}

}  // namespace hr::cuda
