#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "kernels/device_collectives.hpp"
#include "train/group/communication_thread.hpp"
#include "train/group/group.hpp"

namespace hr {

// A group's collectives between its GPUs, on each one's collective stream. The host does not wait
// for them, so a thread watches them. At a failure or a timeout it aborts them, and the group is
// over.
class DeviceTransport {
 public:
  // The end of some collectives.
  struct Mark {
    EventPtr event;
    int64_t number = 0;  // From Collectives::count_queued.
  };

  // All ranks call it together. Null if they are to go through the host.
  static std::unique_ptr<DeviceTransport> start(Group& group, Collectives& host, Device& device);

  // Whether HEADRACE_NCCL insists on one.
  static bool is_demanded();

  DeviceTransport(Group& group, Collectives& host, Device& device,
                  std::unique_ptr<DeviceCollectives> collectives)
      : group_(group), host_(host), device_(device), collectives_(std::move(collectives)) {}
  ~DeviceTransport() { closing_ = true; }

  Device& device() const { return device_; }

  void all_reduce(void* data, int64_t count, DType dtype);

  // All ranks make one after the same collectives.
  Mark mark();

  // For a mark, or for another event that follows its collectives.
  void wait(const Mark& mark);
  void wait_for_all();

 private:
  void watch(const Event& event);
  void give_up(const std::exception& error);

  Group& group_;
  Collectives& host_;
  Device& device_;
  std::unique_ptr<DeviceCollectives> collectives_;
  Mark latest_;
  std::atomic<bool> closing_ = false;
  CommunicationThread watcher_;
};

}  // namespace hr
