#include "train/group/courier.hpp"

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

struct Courier::Desk {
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

Courier::Courier() : desk_(std::make_unique<Desk>()) {}

Courier::~Courier() {
  if (!desk_->thread.joinable()) return;
  if (desk_->fork_generation != os::fork_generation()) {
    std::ignore = desk_.release();  // Its thread did not survive the fork, and would never answer.
    return;
  }
  std::unique_lock lock(desk_->mutex);
  desk_->closed = true;
  lock.unlock();
  desk_->changed.notify_all();
  desk_->thread.join();
}

void Courier::post(std::function<void()> task) {
  try {
    if (!desk_->thread.joinable()) desk_->thread = std::thread(&Desk::serve, desk_.get());
  } catch (const std::system_error& error) {
    fail(Code::memory, "the group's thread could not be started: ", error.what());
  }
  std::unique_lock lock(desk_->mutex);
  desk_->tasks.push_back(std::move(task));
  lock.unlock();
  desk_->changed.notify_all();
}

bool Courier::drain(Deadline deadline) {
  std::unique_lock lock(desk_->mutex);
  if (!desk_->changed.wait_until(lock, deadline, [this] { return desk_->tasks.empty(); }))
    return false;
  if (desk_->failure) std::rethrow_exception(std::exchange(desk_->failure, nullptr));
  return true;
}

}  // namespace hr
