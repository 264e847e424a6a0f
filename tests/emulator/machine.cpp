#include "machine.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "base/os.hpp"

namespace emulator {
namespace {

thread_local std::string last_message;
thread_local bool exiting_thread = false;

Chip chip_named(const std::string& name) {
  const Chip* found = std::ranges::find(kChips, name, &Chip::name);
  if (found == std::end(kChips)) {
    throw std::invalid_argument(
        "HEADRACE_EMULATOR has the unknown chip " + name + "; there are " +
        hr::join(kChips, [](const Chip& chip) { return std::string(chip.name); }));
  }
  return *found;
}

// As CUDA's own, this handler is registered by the first call, and so runs after any later one.
void tear_down() {
  const std::chrono::milliseconds duration(machine().teardown_ms);
  if (duration.count() == 0) return;
  exiting_thread = true;
  call([] { machine().torn_down = true; });
  std::this_thread::sleep_for(duration);
}

}  // namespace

Machine::Machine() {
  const std::string settings = hr::os::environment("HEADRACE_EMULATOR");
  for (const auto part : std::views::split(settings, ',')) {
    const std::string setting(part.begin(), part.end());
    const size_t equals = setting.find('=');
    if (setting.starts_with("chip=")) {
      chip = chip_named(setting.substr(equals + 1));
      continue;
    }
    int64_t* target = variable(setting.substr(0, equals));
    if (target == nullptr || equals == std::string::npos) {
      throw std::invalid_argument("HEADRACE_EMULATOR has an unknown setting: " + setting);
    }
    *target = std::stoll(setting.substr(equals + 1));
  }
  random.seed(seed);
  std::atexit(tear_down);
}

int64_t* Machine::variable(std::string_view name) {
  const std::pair<std::string_view, int64_t*> table[] = {
      {"thread_order", &thread_order},
      {"stream_order", &stream_order},
      {"seed", &seed},
      {"patience", &patience},
      {"memory_limit", &memory_limit},
      {"driver_version", &driver_version},
      {"devices", &devices},
      {"cublas", &cublas},
      {"rounding", &rounding},
      {"epilogues", &epilogues},
      {"nccl", &nccl},
      {"graphs", &graphs},
      {"machine_code", &machine_code},
      {"async_free", &async_free},
      {"teardown_ms", &teardown_ms},
      {"allocations", &allocations},
      {"frees", &frees},
      {"most_pinned", &most_pinned},
      {"events", &events},
      {"event_queries", &event_queries},
      {"event_waits", &event_waits},
      {"stream_waits", &stream_waits},
      {"queued", &queued},
      {"contexts", &contexts},
      {"captures", &captures},
      {"float32_products", &float32_products},
      {"tf32_products", &tf32_products},
      {"bfloat16_products", &bfloat16_products},
      {"fused_products", &fused_products},
  };
  const auto* found = std::ranges::find(table, name, [](const auto& entry) { return entry.first; });
  return found == std::end(table) ? nullptr : found->second;
}

Machine& machine() {
  static auto* const instance = new Machine;
  return *instance;
}

int& current_context() {
  thread_local int device = -1;
  return device;
}

void start_device(int device) {
  if (device < 0 || device >= std::min<int64_t>(machine().devices, kMaxDevices)) {
    refuse(cudaErrorInvalidDevice, "there is no device ", device);
  }
  current_context() = device;
  machine().contexts |= int64_t{1} << device;
}

int current_device() {
  if (current_context() < 0) start_device(0);
  raise_if_failed(current_context());
  return current_context();
}

void raise_if_failed(int device) {
  if (const auto& failure = machine().failures[device]) throw Failure(*failure);
}

cudaStreamCaptureMode& capture_mode() {
  thread_local cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  return mode;
}

void refuse_during_capture(const char* function, bool waits_for_device) {
  for (const std::shared_ptr<Capture>& capture : machine().open_captures) {
    const bool both_global = capture_mode() == cudaStreamCaptureModeGlobal &&
                             capture->mode == cudaStreamCaptureModeGlobal;
    if (capture->thread != std::this_thread::get_id() && !both_global && !waits_for_device)
      continue;
    capture->invalidated = true;
    refuse(cudaErrorStreamCaptureUnsupported, function,
           " is not permitted during a graph's capture");
  }
}

void let_other_threads_in() {
  machine().mutex.unlock();
  std::this_thread::sleep_for(std::chrono::microseconds(100));
  machine().mutex.lock();
}

cudaError_t call(hr::FunctionRef<void()> body) {
  const std::lock_guard lock(machine().mutex);
  if (machine().torn_down && !exiting_thread) {
    std::fputs("the emulator was called during its teardown\n", stderr);
    std::abort();
  }
  try {
    body();
    return cudaSuccess;
  } catch (const Failure& failure) {
    last_message = hr::concat("the emulator, which is no GPU, reports: ", failure.what());
    return failure.status;
  }
}

}  // namespace emulator

const char* cudaGetErrorString(cudaError_t /*status*/) { return emulator::last_message.c_str(); }

const char* cudaGetErrorName(cudaError_t status) {
  thread_local std::string name;
  name = hr::concat("emulated CUDA error ", static_cast<int>(status));
  return name.c_str();
}
