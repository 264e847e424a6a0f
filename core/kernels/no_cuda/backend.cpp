#include "base/error.hpp"
#include "kernels/conversion.hpp"
#include "kernels/cuda_backend.hpp"

namespace hr::cuda {

int device_count() { return 0; }

const std::string& unavailable_reason() {
  static const auto* reason = new std::string(
      "this is a CPU-only build of Headrace; install the CUDA toolkit, put nvcc on PATH and build "
      "again");
  return *reason;
}

const std::string& obstacle(int /*index*/) { return unavailable_reason(); }

Device& device(int /*index*/) { fail(Code::device, unavailable_reason()); }

Backend& backend(int /*index*/) { fail(Code::device, unavailable_reason()); }

void mark_background_thread() {}

void shut_down() {}

void widen(int /*index*/, const Conversion& /*conversion*/, const void* /*from*/, void* /*to*/,
           int64_t /*count*/) {
  fail(Code::device, unavailable_reason());
}

}  // namespace hr::cuda
