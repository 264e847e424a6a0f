#include "train/group/communication_thread.hpp"

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "base/os.hpp"
#include "tensor/trace.hpp"

namespace hr {

struct CommunicationThread::Queue {
  void serve() {
    os::name_this_thread("headrace-group");
    name_this_lane("all-reduce");
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return closed || !tasks.empty(); });
      if (tasks.empty()) return;
      const std::function<void()>& task = tasks.front();
      lock.unlock();
      try {
        if (!failure) task();
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
      lock.lock();
      tasks.pop_front();
      if (tasks.empty()) changed.notify_all();
    }
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> tasks;  // The first stays while it runs.
  std::exception_ptr failure;               // The thread's, for as long as there are tasks.
  bool closed = false;
  std::thread thread;
  uint64_t fork_generation = os::fork_generation();
};

CommunicationThread::CommunicationThread() : queue_(std::make_unique<Queue>()) {}

CommunicationThread::~CommunicationThread() {
  if (!queue_->thread.joinable()) return;
  if (queue_->fork_generation != os::fork_generation()) {
    std::ignore = queue_.release();  // Its thread did not survive the fork, and would never answer.
    return;
  }
  std::unique_lock lock(queue_->mutex);
  queue_->closed = true;
  lock.unlock();
  queue_->changed.notify_all();
  queue_->thread.join();
}

void CommunicationThread::post(std::function<void()> task) {
  try {
    if (!queue_->thread.joinable()) queue_->thread = std::thread(&Queue::serve, queue_.get());
  } catch (const std::system_error& error) {
    fail(Code::memory, "the group's thread could not be started: ", error.what());
  }
  std::unique_lock lock(queue_->mutex);
  queue_->tasks.push_back(std::move(task));
  lock.unlock();
  queue_->changed.notify_all();
}

void CommunicationThread::drain(Watchdog* watchdog) {
  const Clock::time_point start = Clock::now();
  const auto is_drained = [this] { return queue_->tasks.empty(); };
  std::unique_lock lock(queue_->mutex);
  while (!queue_->changed.wait_until(lock, deadline_after(Watchdog::kPeriodMs), is_drained)) {
    lock.unlock();
    if (watchdog != nullptr) watchdog->look_for_interrupt(start);
    lock.lock();
  }
  if (queue_->failure) std::rethrow_exception(std::exchange(queue_->failure, nullptr));
}

}  // namespace hr
