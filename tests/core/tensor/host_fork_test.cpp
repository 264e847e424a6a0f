// A child must find the locks of host memory free, whatever other threads were doing.
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "check.hpp"
#include "tensor/storage.hpp"

using namespace hr;

TEST(a_forked_child_can_use_host_memory_that_another_thread_was_using) {
  const std::shared_ptr<Storage> storage = host_device().allocate(8);
  for (const bool of_cache : {false, true}) {
    const auto use = [&] {
      return of_cache ? host_device().memory_stats().bytes_in_use > 0 : storage->wait();
    };
    const std::jthread user([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) use();
    });
    for (int round = 0; round < 50; ++round) {
      const pid_t child = fork();
      if (child == 0) {
        alarm(20);
        _exit(use() ? 0 : 1);
      }
      int status = -1;
      CHECK(waitpid(child, &status, 0) == child);
      CHECK_EQUAL(status, 0);
    }
  }
}
#endif
