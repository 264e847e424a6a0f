#pragma once

#include <mutex>
#include <shared_mutex>

namespace hr {

// Many readers or one writer. A waiting writer holds back new readers, so a model that is always
// being run can still be trained. On a GPU it covers only the queueing: the stream keeps the order.
class WeightLock {
 public:
  std::shared_lock<std::shared_mutex> read() {
    const std::lock_guard turn(turnstile_);
    return std::shared_lock(weights_);
  }

  std::unique_lock<std::shared_mutex> write() {
    const std::lock_guard turn(turnstile_);
    return std::unique_lock(weights_);
  }

 private:
  std::mutex turnstile_;
  std::shared_mutex weights_;
};

}  // namespace hr
