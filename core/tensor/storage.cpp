#include "tensor/storage.hpp"

#include <thread>
#include <utility>

namespace hr {
namespace {

// Events have no wait with a timeout, so this polls: eagerly at first, for the sake of short
// copies.
bool wait_until(const Event& event, Deadline deadline) {
  constexpr auto kPause = std::chrono::microseconds(100);
  const Deadline eager_until = Clock::now() + 10 * kPause;
  while (!event.done()) {
    const Deadline now = Clock::now();
    if (now >= deadline) return false;
    if (now < eager_until) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(kPause);
    }
  }
  return true;
}

// Queued work never touches such memory, so it needs no lock, which a fork could catch held.
bool is_pageable(const Storage& storage) {
  return storage.device().is_host() && !storage.traits().pinned;
}

}  // namespace

Pending Storage::pending() const {
  if (is_pageable(*this)) return {};
  const std::lock_guard lock(mutex_);
  return pending_;
}

void Storage::set_pending(Pending pending) {
  if (is_pageable(*this)) return;
  const std::lock_guard lock(mutex_);
  std::swap(pending_, pending);
}

bool Storage::wait(Deadline deadline) const {
  const auto [event, error] = pending();
  if (event && deadline == kNoDeadline) {
    event->wait();
  } else if (event && !wait_until(*event, deadline)) {
    return false;
  }
  if (error) error->raise_if_failed();
  return true;
}

}  // namespace hr
