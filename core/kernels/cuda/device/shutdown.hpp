// Keeps Headrace's own threads out of CUDA while the process ends. The runtime tears itself down in
// an exit handler, and a call that overlaps that can crash or hang.
#pragma once

namespace hr::cuda {

// Held around every call to CUDA. It raises on a background thread that has been shut down.
class ShutdownGuard {
 public:
  ShutdownGuard();
  ShutdownGuard(const ShutdownGuard&) = delete;
  ShutdownGuard& operator=(const ShutdownGuard&) = delete;
  ~ShutdownGuard();
};

// Shuts those threads down for good when the process ends, whether or not hr_shutdown is called.
// Exit handlers run last to first, so call this after the runtime has registered its own.
void shut_down_at_exit();

}  // namespace hr::cuda
