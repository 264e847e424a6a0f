// Moves host tensors to a device on its copy stream, while the device computes.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>

#include "base/worker_pool.hpp"
#include "data/gather/column.hpp"
#include "data/gather/staging_buffer.hpp"
#include "data/transfer/device_ring.hpp"

namespace hr {

// Every method may be called from any thread. On the host, the same calls make plain copies.
class Transferer {
 public:
  static constexpr int64_t kMostSlots = 1024;

  // `slots` copies may be under way at once.
  Transferer(Device& device, int64_t slots);

  // These are hr_transferer_reserve, submit and download. A spec's `item` is the whole shape.
  TensorMap reserve(std::span<const ColumnSpec> specs);
  TensorMap submit(const TensorMap& host);
  TensorMap download(const TensorMap& tensors);

  // Waits until fewer than `slots` copies are under way, which frees the oldest one's host slot.
  void make_room();

  // Queues one copy of a staging buffer in pinned memory, and then its widenings. On the host, the
  // tensors are the staging buffer's own memory.
  TensorMap send(const StagingBuffer& buffer);

  // Of the copies that have finished, by the device's clock.
  double copy_seconds();

 private:
  struct Copy {
    std::shared_ptr<Storage> host;
    EventPtr started;
    EventPtr finished;
    bool counted = false;
  };

  StagingBuffer stage(const TensorMap& host);
  void count(Copy& copy);

  Device& device_;
  int64_t slots_;
  std::shared_ptr<DeviceRing> ring_;
  WorkerPool workers_;
  std::mutex mutex_;
  std::deque<Copy> copies_;  // The latest ones, oldest first.
  double copy_seconds_ = 0;
};

}  // namespace hr
