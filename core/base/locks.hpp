// Locks that a forked child can still take. Its other threads are gone, and would never unlock.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace hr {

// From 1. Unlike a thread's id, it is never given to another thread.
uint64_t this_thread_number();

// A mutex that is free in a forked child. So change what it guards only under a ForkGuard, unless
// half a change does no harm.
class ForkSafeMutex {
 public:
  void lock();
  void unlock();

 private:
  std::atomic<int32_t> holder_{0};  // One more than the holder's fork generation, or 0.
};

// The same for long work. A thread that waits comes next, however soon the holder returns for more.
class TurnLock {
 public:
  // Fails in a callback of the thread that holds it, which would otherwise wait for itself.
  void lock();
  void unlock();

  // For reading, which such a callback may do.
  std::unique_lock<TurnLock> lock_unless_held();

 private:
  ForkSafeMutex turnstile_;
  ForkSafeMutex mutex_;
  std::atomic<uint64_t> owner_{0};
};

}  // namespace hr
