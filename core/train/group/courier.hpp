#pragma once

#include <functional>
#include <memory>

namespace hr {

// Runs tasks in order on a thread of its own, which starts with the first. One thread posts them.
class Courier {
 public:
  Courier();
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  ~Courier();

  void post(std::function<void()> task);

  // Waits for the tasks. If one has failed, those after it were dropped, and this raises its error.
  void drain();

 private:
  struct Desk;

  std::unique_ptr<Desk> desk_;
};

}  // namespace hr
