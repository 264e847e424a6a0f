#include "base/error.hpp"
#include "kernels/conversion.hpp"
#include "kernels/cuda_backend.hpp"
#include "kernels/device_collectives.hpp"
#include "kernels/device_graph.hpp"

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

Backend& backend(int /*index*/, Precision /*precision*/) {
  fail(Code::device, unavailable_reason());
}

std::optional<uint64_t> capture_terms() { return std::nullopt; }

std::unique_ptr<DeviceGraph> capture(int /*index*/, const GraphBlocks& /*blocks*/,
                                     const Moves& /*moves*/, FunctionRef<void()> /*queue*/) {
  fail(Code::device, unavailable_reason());
}

void load_nccl() { fail(Code::device, unavailable_reason()); }

NcclId make_nccl_id() { fail(Code::device, unavailable_reason()); }

std::unique_ptr<DeviceCollectives> join_nccl(int /*index*/, const NcclId& /*id*/, int /*rank*/,
                                             int /*ranks*/) {
  fail(Code::device, unavailable_reason());
}

void mark_background_thread() {}

void shut_down() {}

void widen(int /*index*/, const Conversion& /*conversion*/, const void* /*from*/, void* /*to*/,
           int64_t /*count*/) {
  fail(Code::device, unavailable_reason());
}

}  // namespace hr::cuda
