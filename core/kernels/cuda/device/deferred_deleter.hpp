#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "tensor/device.hpp"

namespace hr::cuda {

// For borrowed memory that the device may still be using, when there is no way to ask: after a
// fork, a failure or a shutdown.
void never_release(std::shared_ptr<const void> owner) noexcept;

// Lets go of the owners of borrowed memory once the device is done with it. Their deleters are
// foreign code, so they run on a thread of their own, which holds nobody's lock. It is started at
// first need, and this must then live as long as the process.
class DeferredDeleter {
 public:
  struct Borrowed {
    std::shared_ptr<const void> owner;
    std::array<EventPtr, 2> last_uses;  // One for each stream.
  };

  void add(Borrowed buffer);

  // Waits until the buffers added so far are released.
  void drain();

 private:
  [[noreturn]] void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Borrowed> borrowed_;
  int64_t added_ = 0;
  int64_t ended_ = 0;
  std::thread thread_;
};

}  // namespace hr::cuda
