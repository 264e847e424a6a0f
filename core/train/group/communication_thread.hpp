#pragma once

#include <functional>
#include <memory>

#include "train/group/watchdog.hpp"

namespace hr {

// Runs tasks in order on a thread of its own, which starts with the first. One thread posts them.
class CommunicationThread {
 public:
  CommunicationThread();
  CommunicationThread(const CommunicationThread&) = delete;
  CommunicationThread& operator=(const CommunicationThread&) = delete;
  ~CommunicationThread();

  void post(std::function<void()> task);

  // Waits for the tasks. If one has failed, those after it were dropped, and this raises its error.
  // Meanwhile it lets `watchdog` (may be null) look for Ctrl-C, which a program may hear of on this
  // thread alone.
  void drain(Watchdog* watchdog);

 private:
  struct Queue;

  std::unique_ptr<Queue> queue_;
};

}  // namespace hr
