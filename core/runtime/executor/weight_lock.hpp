#pragma once

#include <mutex>
#include <shared_mutex>

#include "tensor/fork_guard.hpp"

namespace hr {

// Many readers or one writer. A waiting writer holds back new readers, so a model that is always
// being run can still be trained. On a GPU it covers only the queueing: the stream keeps the order.
class WeightLock {
 public:
  template <class Lock>
  class Held {
   public:
    explicit Held(WeightLock& of) {
      const std::lock_guard turn(of.turnstile_);
      lock_ = Lock(of.weights_);
    }

   private:
    ForkGuard whole_;
    Lock lock_;
  };

  using Reading = Held<std::shared_lock<std::shared_mutex>>;
  using Writing = Held<std::unique_lock<std::shared_mutex>>;

 private:
  std::mutex turnstile_;
  std::shared_mutex weights_;
};

}  // namespace hr
