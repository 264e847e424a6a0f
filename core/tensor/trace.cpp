#include "tensor/trace.hpp"

#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "base/os.hpp"

namespace hr {
namespace {

thread_local const char* lane_name = "thread";

// Unlike the system's ids, these are never reused.
uint64_t this_thread_number() {
  static std::atomic<uint64_t> threads{0};
  thread_local const uint64_t number = ++threads;
  return number;
}

}  // namespace

class Recording::Log {
 public:
  // The log that spans go to. A forked child starts without one, and with a fresh lock.
  struct Current {
    std::mutex mutex;
    std::shared_ptr<Log> log;
  };

  static Current& current() {
    static Current* shared = [] {
      os::on_fork({.child = [] {
        active_ = false;
        shared = new Current;
      }});
      return new Current;
    }();
    return *shared;
  }

  explicit Log(int64_t most_spans) : room_(most_spans) {}

  bool inherited() const { return fork_generation_ != os::fork_generation(); }

  // Takes room for `count` spans, if there is any.
  bool admit(int64_t count) {
    const std::lock_guard lock(mutex_);
    if (stopped_) return false;
    const bool fits = room_ >= count;
    room_ = fits ? room_ - count : 0;
    timeline_.dropped += fits ? 0 : count;
    return fits;
  }

  void add(const Timeline::Label& label, Clock::time_point start, Clock::time_point end) {
    const std::lock_guard lock(mutex_);
    if (stopped_) return;
    const auto [lane, is_new] = threads_.try_emplace(this_thread_number(), timeline_.lanes.size());
    if (is_new) timeline_.lanes.push_back(concat(lane_name, " ", threads_.size()));
    timeline_.slices.push_back(
        {number(label), lane->second, seconds(start - began_), seconds(end - start)});
  }

  // The first time, this waits for the stream, to set its clock against the host's.
  EventPtr start_on(Device& device, Stream stream) {
    std::unique_lock lock(mutex_);
    if (!streams_.contains({&device, stream})) {
      lock.unlock();
      const EventPtr anchor = device.record_timed(stream);
      anchor->wait();
      const double now = seconds_since(began_);
      lock.lock();
      const StreamLane lane{static_cast<uint32_t>(timeline_.lanes.size()), anchor, now};
      if (!stopped_ && streams_.try_emplace({&device, stream}, lane).second) {
        constexpr const char* kStreamNames[] = {" compute", " copy", " collective"};
        timeline_.lanes.push_back(device.name() + kStreamNames[static_cast<int>(stream)]);
      }
    }
    return device.record_timed(stream);
  }

  void add(const Timeline::Label& label, Device& device, Stream stream, EventPtr start) {
    EventPtr end = device.record_timed(stream);
    const std::lock_guard lock(mutex_);
    if (stopped_) return;
    StreamLane& lane = streams_.at({&device, stream});
    lane.queued.push_back({number(label), std::move(start), std::move(end)});
    while (!lane.queued.empty() && lane.queued.front().end->done()) settle_first(lane);
  }

  const Timeline& stop() {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    for (auto& [key, lane] : streams_) {
      while (!lane.queued.empty()) settle_first(lane);
    }
    streams_.clear();
    return timeline_;
  }

 private:
  struct StreamLane {
    struct Queued {
      uint32_t label;
      EventPtr start;
      EventPtr end;
    };

    uint32_t index;
    EventPtr anchor;
    double anchor_seconds;
    std::deque<Queued> queued;
  };

  static double seconds(Clock::duration time) {
    return std::chrono::duration<double>(time).count();
  }

  uint32_t number(const Timeline::Label& label) {
    const auto [entry, is_new] = labels_.try_emplace(label, labels_.size());
    if (is_new) timeline_.labels.push_back(label);
    return entry->second;
  }

  void settle_first(StreamLane& lane) {
    const auto& [label, start, end] = lane.queued.front();
    end->wait();
    const double offset = start->seconds_since(*lane.anchor);
    timeline_.slices.push_back(
        {label, lane.index, lane.anchor_seconds + offset, end->seconds_since(*start)});
    if (offset > 1) {  // A GPU gives intervals as float32, so long ones are coarse.
      lane.anchor = start;
      lane.anchor_seconds += offset;
    }
    lane.queued.pop_front();
  }

  const Clock::time_point began_ = Clock::now();
  const uint64_t fork_generation_ = os::fork_generation();
  std::mutex mutex_;
  int64_t room_;
  bool stopped_ = false;
  Timeline timeline_;
  std::map<Timeline::Label, uint32_t> labels_;
  std::map<uint64_t, uint32_t> threads_;
  std::map<std::pair<Device*, Stream>, StreamLane> streams_;
};

Recording::Recording(int64_t most_spans) : log_(std::make_shared<Log>(most_spans)) {
  auto& [mutex, log] = Log::current();
  const std::lock_guard lock(mutex);
  if (log != nullptr) fail(Code::state, "another tracer is recording; close it first");
  log = log_;
  active_ = true;
}

Recording::~Recording() { withdraw(); }

const Timeline& Recording::stop() {
  if (log_->inherited()) fail(Code::state, "the tracer was inherited through fork");
  withdraw();
  return log_->stop();
}

void Recording::withdraw() {
  auto& [mutex, log] = Log::current();
  const std::lock_guard lock(mutex);
  if (log != log_) return;
  log = nullptr;
  active_ = false;
}

struct Span::Open {
  std::shared_ptr<Recording::Log> log;
  Timeline::Label label;
  Device* device;
  Stream stream;
  EventPtr queued;  // Null on the host.
  Clock::time_point start;
};

void Span::open(std::string_view category, std::string_view name, Device* device, Stream stream,
                std::string_view detail) {
  std::shared_ptr<Recording::Log> log = [] {
    Recording::Log::Current& current = Recording::Log::current();
    const std::lock_guard lock(current.mutex);
    return current.log;
  }();
  const bool on_gpu = device != nullptr && !device->is_host();
  if (log == nullptr || !log->admit(on_gpu ? 2 : 1)) return;
  EventPtr queued = on_gpu ? log->start_on(*device, stream) : nullptr;
  open_ = new Open{std::move(log),
                   {std::string(name), std::string(category), std::string(detail)},
                   device,
                   stream,
                   std::move(queued),
                   Clock::now()};
}

void Span::close() noexcept {
  const std::unique_ptr<Open> span(open_);
  if (span->log->inherited()) return;
  try {
    span->log->add(span->label, span->start, Clock::now());
    if (span->queued) span->log->add(span->label, *span->device, span->stream, span->queued);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The device has failed or memory has run out, which the traced work reports itself.
  }
}

void name_this_lane(const char* name) { lane_name = name; }

}  // namespace hr
