#include "streams.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/random.hpp"
#include "graphs.hpp"
#include "machine.hpp"

namespace emulator {
namespace {

// A GPU's queues are finite too: a full one makes the host wait.
constexpr int64_t kQueueCapacity = 4096;

struct Streams {
  std::deque<Stream> all;  // The first are the devices' default streams.
  int64_t last_id = 0;
  std::optional<std::vector<std::string>> timeline;

  Streams() {
    for (int device = 0; device < kMaxDevices; ++device) all.emplace_back(device);
  }
};

Streams& streams() {
  static auto* const instance = new Streams;
  return *instance;
}

// Returns the entry's id.
int64_t log(const char* kind, const Stream* stream, size_t bytes, const Frontier& after,
            std::span<const uintptr_t> arguments = {}) {
  const int64_t id = ++streams().last_id;
  if (auto& timeline = streams().timeline) {
    const std::string waits = hr::join(after, [](const auto& entry) {
      return hr::concat('"', std::bit_cast<int64_t>(entry.first), "\": ", entry.second);
    });
    uint64_t digest = 0;
    for (const uintptr_t word : arguments) digest = hr::derive_key(digest, word);
    timeline->push_back(hr::concat(R"({"id": )", id, R"(, "kind": ")", kind, R"(", "stream": )",
                                   std::bit_cast<int64_t>(stream), R"(, "bytes": )", bytes,
                                   R"(, "digest": )", digest >> 11, R"(, "after": {)", waits,
                                   "}}"));
  }
  return id;
}

void host_wait(const char* kind, const Point& point) {
  log(kind, point.stream, 0, point.frontier);
  point.stream->run_until(point.operations);
}

}  // namespace

bool Point::passed() const { return stream->finished_ >= operations; }

void Stream::submit(Work work) {
  if (captured.capture) return capture_node(*this, std::move(work));
  frontier_[this] = log(work.kind, this, work.bytes_copied, frontier_, work.arguments);
  push({.work = std::move(work)});
}

void Stream::begin_graph(std::span<const uintptr_t> arguments) {
  frontier_[this] = log("graph", this, 0, frontier_, arguments);
}

void Stream::wait_for(const Point& point) {
  for (const auto& [stream, id] : point.frontier)
    frontier_[stream] = std::max(frontier_[stream], id);
  push({.awaited = point});
}

void Stream::push(Operation operation) {
  operations_.push_back(std::move(operation));
  ++queued_;
  ++machine().queued;
  if (queued_ - finished_ > kQueueCapacity) run_until(queued_ - kQueueCapacity / 2);
}

bool Stream::will_use(const Allocation* allocation) const {
  return std::ranges::any_of(operations_, [&](const Operation& operation) {
    return std::ranges::count(operation.work.allocations, allocation) > 0;
  });
}

// The stream that this one's next operation is waiting for, if any.
Stream* Stream::blocker() const {
  const std::optional<Point>& awaited = operations_.front().awaited;
  return awaited && !awaited->passed() ? awaited->stream : nullptr;
}

bool Stream::is_ready() const {
  const Work& work = operations_.front().work;
  return !work.is_ready || machine().failures[device_] || work.is_ready();
}

Stream& Stream::choose_next(bool others_first) {
  if (others_first) {
    for (Stream& other : streams().all) {
      if (&other != this && !other.operations_.empty() && other.blocker() == nullptr &&
          other.is_ready())
        return other;
    }
  }
  Stream* needed = this;
  while (Stream* earlier = needed->blocker()) needed = earlier;
  return *needed;
}

void Stream::run_next() {
  const Work work = std::move(operations_.front().work);
  operations_.pop_front();
  ++finished_;
  --machine().queued;
  std::optional<Failure>& failure = machine().failures[device_];
  if (!work.run || failure) return;
  try {
    with_access(work.allocations, work.run);
  } catch (const Failure& error) {
    failure = error;
  }
}

void Stream::run_until(int64_t operations, bool waits) {
  int64_t order = machine().stream_order;
  if (order == HR_STREAMS_MIXED) order = static_cast<int64_t>(machine().random() % 3);
  while (finished_ < operations) {
    const bool others_first =
        order == HR_STREAMS_MIXED ? machine().random() % 2 == 0 : order == HR_STREAMS_EAGER;
    if (Stream& next = choose_next(others_first); next.is_ready()) {
      next.run_next();
      continue;
    }
    if (!waits) break;
    revoke_access();
    let_other_threads_in();
  }
  revoke_access();
}

std::deque<Stream>& all_streams() { return streams().all; }

Stream& create_stream(int device) { return streams().all.emplace_back(device); }

Stream& find_stream(cudaStream_t handle) {
  if (std::bit_cast<uintptr_t>(handle) <= 2) return streams().all[current_device()];
  const auto found = std::ranges::find(streams().all, handle, &Stream::handle);
  if (found == streams().all.end()) refuse(cudaErrorInvalidResourceHandle, "an unknown stream");
  raise_if_failed(found->device());
  return *found;
}

void host_wait_for_event(const Point& point) {
  ++machine().event_waits;
  host_wait("event_wait", point);
  raise_if_failed(point.stream->device());
}

void host_wait_for_stream(Stream& stream) {
  refuse_if_captured(stream.captured, cudaErrorStreamCaptureUnsupported, "a wait for a stream");
  ++machine().stream_waits;
  host_wait("stream_wait", stream.end());
  raise_if_failed(stream.device());
}

void host_wait_for_device(int device) {
  ++machine().stream_waits;
  for (Stream& stream : streams().all) {
    if (stream.device() == device) host_wait("stream_wait", stream.end());
  }
  raise_if_failed(device);
}

void fail_queued_uses(const Allocation* allocation) {
  for (Stream& stream : streams().all) {
    if (!stream.will_use(allocation)) continue;
    std::optional<Failure>& failure = machine().failures[stream.device()];
    if (!failure) failure.emplace(cudaErrorIllegalAddress, "memory was freed under queued work");
    stream.run_until(stream.end().operations);  // A failed device discards its work.
  }
}

void begin_timeline() { streams().timeline.emplace(); }

std::string end_timeline() {
  const auto entries = std::exchange(streams().timeline, {}).value_or(std::vector<std::string>{});
  return hr::concat("[", hr::join(entries, std::identity{}), "]");
}

}  // namespace emulator

void CUevent_st::record(emulator::Stream& stream) {
  if (timed) {
    time = std::make_shared<hr::Clock::time_point>();
    stream.mark([reached = time] { *reached = hr::Clock::now(); });
  }
  point = stream.end();
  captured = {};
  polls = 0;
}
