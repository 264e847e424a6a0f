// Spans of time on threads and on devices' streams, which a recording gathers from all of them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/deadline.hpp"
#include "tensor/device.hpp"

namespace hr {

// What a recording has gathered.
struct Timeline {
  struct Label {
    std::string name;
    std::string category;
    std::string detail;

    auto operator<=>(const Label&) const = default;
  };

  struct Slice {
    uint32_t label;
    uint32_t lane;
    double start;  // In seconds since the recording began.
    double seconds;
  };

  std::vector<Label> labels;
  std::vector<std::string> lanes;  // Threads and streams.
  std::vector<Slice> slices;
  int64_t dropped = 0;  // Spans past the limit.
};

// Gathers spans from its construction until it is stopped. There is at most one at a time.
class Recording {
 public:
  explicit Recording(int64_t most_spans);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // Waits for the devices' spans. Those that threads still have open are left out.
  const Timeline& stop();

  static bool active() { return active_.load(std::memory_order_relaxed); }

 private:
  friend class Span;
  class Log;

  void withdraw();

  static inline std::atomic<bool> active_ = false;
  std::shared_ptr<Log> log_;
};

// Marks its own lifetime on this thread's lane. Given a GPU, it also marks the work that is queued
// meanwhile on one of its streams. Without a recording, it costs one load.
class Span {
 public:
  Span(std::string_view category, std::string_view name, Device* device = nullptr,
       Stream stream = Stream::compute, std::string_view detail = {}) {
    if (Recording::active()) open(category, name, device, stream, detail);
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (open_ != nullptr) close();
  }

 private:
  struct Open;

  void open(std::string_view category, std::string_view name, Device* device, Stream stream,
            std::string_view detail);
  void close() noexcept;

  Open* open_ = nullptr;  // Owned.
};

// What timelines call the calling thread. `name` must outlive it.
void name_this_lane(const char* name);

}  // namespace hr
