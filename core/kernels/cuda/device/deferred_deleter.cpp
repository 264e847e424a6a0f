#include "kernels/cuda/device/deferred_deleter.hpp"

#include <chrono>
#include <exception>
#include <new>
#include <utility>

#include "base/os.hpp"
#include "kernels/cuda/device/shutdown.hpp"
#include "kernels/cuda_backend.hpp"

namespace hr::cuda {

void never_release(std::shared_ptr<const void> owner) noexcept {
  static_cast<void>(new (std::nothrow) std::shared_ptr<const void>(std::move(owner)));
}

void DeferredDeleter::add(Borrowed buffer) {
  const std::lock_guard lock(mutex_);
  if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  borrowed_.push_back(std::move(buffer));
  ++added_;
  changed_.notify_all();
}

void DeferredDeleter::drain() {
  std::unique_lock lock(mutex_);
  if (std::this_thread::get_id() == thread_.get_id()) return;  // A deleter is calling.
  changed_.wait(lock, [this, added = added_] { return ended_ >= added; });
}

void DeferredDeleter::serve() {
  // Waiting on an event would spin, and take a core from the feeder.
  constexpr auto kPause = std::chrono::microseconds(500);
  os::name_this_thread("hr-cuda-deleter");
  mark_background_thread();
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return !borrowed_.empty(); });
    Borrowed buffer = std::move(borrowed_.front());
    borrowed_.pop_front();
    lock.unlock();
    try {
      for (const EventPtr& use : buffer.last_uses) {
        while (!use->done()) std::this_thread::sleep_for(kPause);
      }
      const ShutdownGuard guard;  // A deleter may well call CUDA itself.
      buffer.owner.reset();
    } catch (const std::exception&) {
      never_release(std::move(buffer.owner));
    }
    buffer = {};
    lock.lock();
    ++ended_;
    changed_.notify_all();
  }
}

}  // namespace hr::cuda
