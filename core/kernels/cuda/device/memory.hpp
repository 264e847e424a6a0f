// The caches of device and pinned memory. Device::allocate and allocate_pinned give their rules.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "kernels/cuda/device/queue.hpp"
#include "tensor/block_cache.hpp"
#include "tensor/storage.hpp"

namespace hr::cuda {

class DeviceMemory {
 public:
  DeviceMemory(Device& device, Queue compute);

  std::shared_ptr<Storage> allocate(int64_t bytes);

  // As in BlockCache. `take` gives null for none.
  BlockCache::Claim claim(const Storage& block) {
    return cache_.claim({block.data(), block.bytes()});
  }
  std::shared_ptr<Storage> take(const BlockCache::Claim& claim);

  MemoryStats stats() const { return cache_.stats(); }
  void empty_cache();

 private:
  class Lease;

  Device& device_;
  Queue compute_;
  BlockCache cache_;
};

class PinnedMemory {
 public:
  explicit PinnedMemory(const Context& context);

  std::shared_ptr<Storage> allocate(int64_t bytes);
  MemoryStats stats() const { return cache_.stats(); }
  void empty_cache();

 private:
  class Lease;

  // Released, but still to be read or written by queued work.
  struct BusyBlock {
    BlockCache::Block block;
    EventPtr last_use;
  };

  void give_back(BusyBlock released) noexcept;
  void reclaim_idle_blocks();
  void wait_for_busy_blocks();

  BlockCache cache_;
  std::mutex mutex_;
  std::deque<BusyBlock> busy_;  // In the order of their release.
};

}  // namespace hr::cuda
