// Streams as deferred queues, and the timeline of what was queued on them.
#pragma once

#include <cuda_runtime.h>

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "memory.hpp"

namespace emulator {

class Stream;

// For each stream, the timeline's id of the latest work there that something comes after.
using Frontier = std::map<const Stream*, int64_t>;

// The end of what a stream had been given at some moment.
struct Point {
  Stream* stream;
  int64_t operations;
  Frontier frontier;

  bool passed() const;
};

struct Work {
  const char* kind;
  std::vector<const Allocation*> allocations;
  std::function<void()> run;
  size_t bytes_copied = 0;
  std::vector<uintptr_t> arguments;  // Of a kernel or a product.
};

class Stream {
 public:
  explicit Stream(int device) : device_(device) {}

  int device() const { return device_; }
  cudaStream_t handle() { return reinterpret_cast<cudaStream_t>(this); }
  Point end() { return {this, queued_, frontier_}; }

  void submit(Work work);
  void wait_for(const Point& point);

  // Queues bookkeeping, which the timeline leaves out.
  void mark(std::function<void()> note) { push({.work = {"mark", {}, std::move(note)}}); }

  bool will_use(const Allocation* allocation) const;

  // Runs queued work, of any stream, until this one has finished so many operations.
  void run_until(int64_t operations);

 private:
  friend struct Point;

  struct Operation {
    Work work;
    std::optional<Point> awaited;
  };

  void push(Operation operation);
  Stream* blocker() const;
  Stream& choose_next(bool others_first);
  void run_next();

  int device_;
  std::deque<Operation> operations_;
  int64_t queued_ = 0;
  int64_t finished_ = 0;
  Frontier frontier_;
};

Stream& create_stream(int device);

// The handles 0, 1 and 2 name the current device's default stream.
Stream& find_stream(cudaStream_t handle);

// These block the host, and so are counted.
void host_wait_for_event(const Point& point);
void host_wait_for_stream(Stream& stream);
void host_wait_for_device(int device);

// Fails each device whose queued work would reach this allocation, which is about to be freed.
void fail_queued_uses(const Allocation* allocation);

void begin_timeline();
std::string end_timeline();

}  // namespace emulator
