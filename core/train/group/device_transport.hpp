#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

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
                  std::unique_ptr<DeviceCollectives> collectives);
  ~DeviceTransport();

  Device& device() const { return device_; }

  void all_reduce(void* data, int64_t count, DType dtype);

  // All ranks make one after the same collectives.
  Mark mark();

  // For a mark, or for another event that follows its collectives.
  void wait(const Mark& mark);
  void wait_for_all();

 private:
  static void finish_at_exit(int status);

  // A rank may be some steps ahead of the others, which need its GPU until those are done.
  void finish() noexcept;

  // Waits for the mark. If it has to give up, it says why.
  std::optional<std::string> watch(const Mark& mark);
  Mark latest();
  void give_up(const std::exception& error);

  Group& group_;
  Collectives& host_;
  Device& device_;
  std::unique_ptr<DeviceCollectives> collectives_;
  std::mutex latest_mutex_;  // Another thread may be ending the process.
  Mark latest_;
  std::atomic<bool> given_up_ = false;
  uint64_t fork_generation_ = os::fork_generation();
  CommunicationThread watcher_;
};

}  // namespace hr
