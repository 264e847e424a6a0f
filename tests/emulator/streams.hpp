// Streams as deferred queues, and the timeline of what was queued on them.
#pragma once

#include <cuda_runtime.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/deadline.hpp"
#include "memory.hpp"

namespace emulator {

class Stream;
struct Capture;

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

  std::function<bool()> is_ready;  // Of a collective: whether the other ranks have come to it.

  // Of a kernel: the same with a graph node's new parameters.
  std::function<Work(const cudaKernelNodeParams&)> with_parameters;
};

// Where a stream, or an event that was recorded in it, stands in the capture of a graph.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::vector<cudaGraphNode_t> last_nodes;
};

class Stream {
 public:
  explicit Stream(int device) : device_(device) {}

  int device() const { return device_; }
  cudaStream_t handle() { return reinterpret_cast<cudaStream_t>(this); }
  Point end() { return {this, queued_, frontier_}; }

  // While the stream is being captured, work becomes a node of the graph, and is not queued.
  void submit(Work work);
  void wait_for(const Point& point);

  // A graph's launch is one entry of the timeline, and its nodes are none.
  void begin_graph(std::span<const uintptr_t> arguments);
  void submit_node(Work work) { push({.work = std::move(work)}); }

  CapturePoint captured;  // Its capture is null unless one is under way.

  // Queues bookkeeping, which the timeline leaves out.
  void mark(std::function<void()> note) { push({.work = {"mark", {}, std::move(note)}}); }

  bool will_use(const Allocation* allocation) const;

  // Runs queued work, of any stream, until this one has finished so many operations. At a
  // collective that other ranks have yet to come to, it stops unless it `waits`, and then lets
  // other threads in.
  void run_until(int64_t operations, bool waits = true);

 private:
  friend struct Point;

  struct Operation {
    Work work;
    std::optional<Point> awaited;
  };

  void push(Operation operation);
  Stream* blocker() const;
  bool is_ready() const;
  Stream& choose_next(bool others_first);
  void run_next();

  int device_;
  std::deque<Operation> operations_;
  int64_t queued_ = 0;
  int64_t finished_ = 0;
  Frontier frontier_;
};

std::deque<Stream>& all_streams();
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

struct CUevent_st {
  int device;
  bool timed;
  std::optional<emulator::Point> point;         // Of the latest record,
  emulator::CapturePoint captured;              // unless that was within a capture.
  std::shared_ptr<hr::Clock::time_point> time;  // Set when the stream reaches that record.
  int64_t polls = 0;

  void record(emulator::Stream& stream);
};
