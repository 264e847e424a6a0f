// Memory, copies, streams and events: what a back end offers apart from its kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tensor/block_cache.hpp"

namespace hr {

class Storage;

// A device's queues. Work in one runs in order; only events order it against the others. Whoever
// queues a collective also orders the compute stream after it.
enum class Stream : uint8_t { compute, copy, collective };

// Someone else's cudaStream_t, as DLPack passes it.
enum class ForeignStream : int64_t {};

// A point in a stream.
class Event {
 public:
  virtual ~Event() = default;

  // Whether the device has passed it. Never waits.
  virtual bool done() const = 0;

  // Blocks the calling thread.
  virtual void wait() const = 0;

  // By the device's clock. Both events must be timed and done.
  virtual double seconds_since(const Event& earlier) const = 0;
};

using EventPtr = std::shared_ptr<const Event>;

// Devices live as long as the process, and every method may be called from any thread. On the host,
// work is done by the time its call returns, and events are null.
class Device {
 public:
  virtual ~Device() = default;

  // "cpu" or "cuda:N".
  virtual const std::string& name() const = 0;
  virtual bool is_host() const = 0;
  virtual int index() const = 0;

  // Uninitialised memory from a cache, in the order of the compute stream: earlier work on that
  // stream may still be using it, and it may be released as soon as its last use there is queued.
  // To use it on the copy stream, order that stream after the compute stream first, and the compute
  // stream after that use before releasing it.
  virtual std::shared_ptr<Storage> allocate(int64_t bytes) = 0;

  // Host memory that this device's copies and kernels reach directly. It is free to be written at
  // once, and after its release it is not reused until its pending event is done.
  virtual std::shared_ptr<Storage> allocate_pinned(int64_t bytes) = 0;

  // Queues a copy. Each side is this device's memory, or pinned.
  virtual void copy(void* to, const void* from, int64_t bytes, Stream stream) = 0;

  virtual EventPtr record(Stream stream) = 0;
  virtual EventPtr record_timed(Stream stream) = 0;
  virtual EventPtr record(ForeignStream stream) = 0;

  // Moves an event of the compute stream to that stream's end. If this is captured in a CUDA graph,
  // each launch of the graph does it, and other streams can wait for a point within the graph.
  virtual void record_again(const EventPtr& event) = 0;

  // Makes the stream's later work wait for `event`, which may be null. The host does not wait.
  virtual void order_after(Stream stream, const EventPtr& event) = 0;
  virtual void order_after(ForeignStream stream, const EventPtr& event) = 0;

  virtual ForeignStream foreign(Stream stream) const = 0;

  // Lets go of `owner` some time after the work queued so far is done, and not under a lock.
  virtual void release_after_queued_work(std::shared_ptr<const void> owner) noexcept = 0;

  // Waits for all its streams.
  virtual void synchronize() = 0;

  virtual MemoryStats memory_stats() const = 0;
  virtual void empty_cache() = 0;
};

Device& host_device();

}  // namespace hr
