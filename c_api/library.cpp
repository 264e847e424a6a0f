// The library as a whole, and its devices.
#include "arguments.hpp"
#include "base/cancellation.hpp"
#include "base/interrupt.hpp"
#include "base/os.hpp"
#include "base/thread_pool.hpp"
#include "guard.hpp"
#include "kernels/cpu/isa.hpp"
#include "kernels/cuda_backend.hpp"
#include "kernels/devices.hpp"
#include "tensor/block_cache.hpp"

using namespace hr;
using namespace hr::c_api;

const char* hr_version(void) { return HR_VERSION; }

hr_status hr_get_isa(const char** out) {
  return guard([&] { required(out, "out") = cpu::simd().name; });
}

const char* hr_available_isas(void) { return cpu::available_isas().c_str(); }

hr_status hr_set_num_threads(int32_t count) {
  return guard([&] { set_thread_count(count); });
}

hr_status hr_get_num_threads(int32_t* out) {
  return guard([&] { required(out, "out") = thread_count(); });
}

hr_status hr_device_count(int32_t* out) {
  return guard([&] { required(out, "out") = static_cast<int32_t>(device_names().size()); });
}

hr_status hr_device_name(int32_t index, const char** out) {
  return guard([&] { required(out, "out") = item_at(device_names(), index, "device").c_str(); });
}

hr_status hr_cuda_unavailable_reason(const char** out) {
  return guard([&] { required(out, "out") = why_no_gpu(); });
}

hr_status hr_device_synchronize(const char* device) {
  return guard([&] { read_device(device).synchronize(); });
}

hr_status hr_device_stream(const char* device, int64_t* out) {
  return guard([&] {
    required(out, "out") = static_cast<int64_t>(read_device(device).foreign(Stream::compute));
  });
}

hr_status hr_device_memory_stats(const char* device, hr_memory_stats* out) {
  return guard([&] {
    const MemoryStats stats = read_device(device).memory_stats();
    write_struct(out, {.bytes_in_use = stats.bytes_in_use,
                       .bytes_cached = stats.bytes_cached,
                       .system_allocations = stats.system_allocations});
  });
}

int64_t hr_total_bytes_in_use(void) { return BlockCache::total_in_use(); }

hr_status hr_device_empty_cache(const char* device) {
  return guard([&] { read_device(device).empty_cache(); });
}

hr_status hr_add_library_directory(const char* path) {
  return guard([&] { os::add_library_directory(text(path, "path")); });
}

const volatile int32_t* hr_set_thread_cancel_flag(const volatile int32_t* flag) {
  return exchange_cancel_flag(flag);
}

void hr_set_thread_interrupt(hr_interrupt_callback callback, void* context) {
  this_thread_interrupt() = {callback, context};
}

hr_status hr_get_thread_interrupt(hr_interrupt_callback* callback, void** context) {
  return guard([&] {
    hr_interrupt_callback& function = required(callback, "callback");
    required(context, "context") = this_thread_interrupt().context;
    function = this_thread_interrupt().function;
  });
}

void hr_shutdown(void) {
  close_callback_gate();
  cuda::shut_down();
}
