#include "kernels/cpu/backend.hpp"

namespace hr::cpu {

Backend& backend() {
  simd();  // Refuses a bad HEADRACE_ISA here, and not amid a call.
  static Backend instance{BackendKind::cpu, host_device(), Layout::channels_last};
  return instance;
}

}  // namespace hr::cpu
