#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "kernels/device_collectives.hpp"

namespace hr {

class Watchdog;

// All that a transport has to provide. Every rank makes the same calls in the same order, one at a
// time but from any thread, and each returns when this rank has its result. Memory is the host's,
// and never empty.
class Collectives {
 public:
  virtual ~Collectives() = default;

  // Replaces each value with its sum over the ranks. All ranks get the same bits.
  virtual void all_reduce(std::span<float> values) = 0;

  // Replaces the bytes with those of the rank `root`.
  virtual void broadcast(std::span<std::byte> bytes, int root) = 0;

  // A hint, which may come amid a collective: while the cores are busy with the backward pass, time
  // spent polling is taken from it.
  virtual void set_cores_busy(bool /*busy*/) {}

  // Null if its waits cannot be ended from outside.
  virtual Watchdog* watchdog() { return nullptr; }

  // The rest is for collectives between GPUs: the transport's own, if it has any, or else NCCL's.
  virtual std::unique_ptr<DeviceCollectives> on_device() { return nullptr; }
  virtual bool starts_nccl_unasked() const { return false; }

  // Numbers one of those, in order with the transport's own.
  virtual int64_t count_queued() { return 0; }

  // Raises, on any thread at any time, if a rank has left without queueing the one of that number.
  // A transport that cannot ask just then goes by what it had heard when it was last told to
  // listen.
  virtual void require_ranks(int64_t /*number*/) {}
  virtual void listen() {}

  // One of those will never end. It may come from any thread.
  virtual void abandon() {}
};

}  // namespace hr
