#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "base/deadline.hpp"
#include "tensor/block_cache.hpp"
#include "tensor/device.hpp"

namespace hr {

// What queued work found wrong with its input, which the host can learn only once it has run.
class DeferredError {
 public:
  virtual ~DeferredError() = default;
  virtual void raise_if_failed() const = 0;
};

// The latest queued work that fills a storage, or that reads a pinned one.
struct Pending {
  EventPtr event;
  std::shared_ptr<const DeferredError> error;
};

// A run of bytes on one device. A subclass says who owns them, and its destructor gives them back.
class Storage {
 public:
  struct Traits {
    bool read_only = false;
    bool pinned = false;
  };

  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  // The host, for pinned memory.
  Device& device() const { return device_; }
  std::byte* data() const { return data_; }
  int64_t bytes() const { return bytes_; }
  const Traits& traits() const { return traits_; }

  Pending pending() const;
  void set_pending(Pending pending);

  // Waits on the host for the pending work, and raises its deferred error. False if the deadline
  // came first.
  bool wait(Deadline deadline = kNoDeadline) const;

 protected:
  Storage(Device& device, void* data, int64_t bytes, Traits traits)
      : device_(device), data_(static_cast<std::byte*>(data)), bytes_(bytes), traits_(traits) {}

 private:
  Device& device_;
  std::byte* data_;
  int64_t bytes_;
  Traits traits_;
  mutable std::mutex mutex_;
  Pending pending_;
};

// A block of a cache, given back at once on release.
class CachedStorage final : public Storage {
 public:
  CachedStorage(Device& device, BlockCache& cache, int64_t bytes)
      : CachedStorage(device, cache, cache.take(bytes)) {}
  ~CachedStorage() override { cache_.give_back({data(), bytes()}); }

 private:
  CachedStorage(Device& device, BlockCache& cache, BlockCache::Block block)
      : Storage(device, block.data, block.bytes, {}), cache_(cache) {}

  BlockCache& cache_;
};

// Memory that `owner` keeps alive. The owner is held until the device has run what is queued.
class BorrowedStorage final : public Storage {
 public:
  BorrowedStorage(Device& device, void* data, int64_t bytes, Traits traits,
                  std::shared_ptr<const void> owner)
      : Storage(device, data, bytes, traits), owner_(std::move(owner)) {}
  ~BorrowedStorage() override { device().release_after_queued_work(std::move(owner_)); }

 private:
  std::shared_ptr<const void> owner_;
};

}  // namespace hr
