#include "control.h"

#include <bit>
#include <memory>

#include "machine.hpp"
#include "streams.hpp"

using emulator::call;
using emulator::machine;

namespace {

cudaStream_t as_stream(int64_t stream) { return std::bit_cast<cudaStream_t>(stream); }

cudaError_t with_variable(const char* name, hr::FunctionRef<void(int64_t&)> use) {
  return call([&] {
    int64_t* variable = machine().variable(name);
    if (variable == nullptr) emulator::refuse(cudaErrorInvalidValue, "no variable ", name);
    use(*variable);
  });
}

}  // namespace

int32_t hr_emulator_set(const char* name, int64_t value) {
  return with_variable(name, [&](int64_t& variable) {
    variable = value;
    if (&variable == &machine().seed) machine().random.seed(value);
  });
}

int32_t hr_emulator_get(const char* name, int64_t* out) {
  return with_variable(name, [&](const int64_t& variable) { *out = variable; });
}

void hr_emulator_recover() {
  call([] { machine().failures = {}; });
}

void hr_emulator_begin_timeline() {
  call([] { emulator::begin_timeline(); });
}

const char* hr_emulator_end_timeline() {
  static std::string json;
  call([] { json = emulator::end_timeline(); });
  return json.c_str();
}

int32_t hr_emulator_set_device(int32_t device) { return cudaSetDevice(device); }

int32_t hr_emulator_get_device(int32_t* out) {
  *out = emulator::current_context();
  return cudaSuccess;
}

int32_t hr_emulator_create_stream(int64_t* out) {
  cudaStream_t stream = nullptr;
  const cudaError_t status = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  *out = std::bit_cast<int64_t>(stream);
  return status;
}

int32_t hr_emulator_allocate(int64_t bytes, int32_t pinned, void** out) {
  return pinned != 0 ? cudaHostAlloc(out, bytes, cudaHostAllocPortable) : cudaMalloc(out, bytes);
}

int32_t hr_emulator_copy(void* to, const void* from, int64_t bytes, int64_t stream) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, as_stream(stream));
}

int32_t hr_emulator_order_after(int64_t stream, int64_t earlier_stream) {
  return call([&] {
    emulator::find_stream(as_stream(stream))
        .wait_for(emulator::find_stream(as_stream(earlier_stream)).end());
  });
}

int32_t hr_emulator_begin_capture() {
  return call([] {
    machine().open_captures.push_back(
        std::make_shared<emulator::Capture>(std::this_thread::get_id()));
  });
}

int32_t hr_emulator_end_capture() {
  return call([] {
    bool invalidated = false;
    std::erase_if(machine().open_captures, [&](const auto& capture) {
      invalidated |= capture->origin == nullptr && capture->invalidated;
      return capture->origin == nullptr;
    });
    if (invalidated) {
      emulator::refuse(cudaErrorStreamCaptureInvalidated, "the capture was invalidated");
    }
  });
}

int32_t hr_emulator_synchronize(int64_t stream) { return cudaStreamSynchronize(as_stream(stream)); }
