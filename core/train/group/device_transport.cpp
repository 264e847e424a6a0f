#include "train/group/device_transport.hpp"

#include <algorithm>
#include <cstdio>
#include <set>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "kernels/cuda_backend.hpp"
#include "tensor/trace.hpp"

namespace hr {
namespace {

enum class NcclSetting : uint8_t { automatic, never, always };

NcclSetting nccl_setting() {
  const std::string setting = os::environment("HEADRACE_NCCL");
  if (setting.empty() || setting == "auto") return NcclSetting::automatic;
  if (setting == "0" || setting == "1")
    return setting == "0" ? NcclSetting::never : NcclSetting::always;
  fail(Code::value, "HEADRACE_NCCL must be auto, 0 or 1, not ", quote(setting));
}

// What a rank brings.
struct Offer {
  bool has_gpu;
  bool has_own;
};

// Joining waits for all ranks, so they first make sure that none will fail on its way there.
std::unique_ptr<DeviceCollectives> start_nccl(Group& group, const Device& device) {
  cuda::NcclId id = group.attempt([&] {
    if (device.is_host())
      fail(Code::device, "NCCL needs a GPU on every rank, but this one uses the CPU");
    cuda::load_nccl();
    return group.leads() ? cuda::make_nccl_id() : cuda::NcclId{};
  });
  group.rendezvous(CollectiveTag::create);
  group.broadcast(id, 0);
  const Place& place = group.place();
  auto joined = group.attempt(
      [&] { return cuda::join_nccl(device.index(), id, place.rank, place.world_size); });
  group.rendezvous(CollectiveTag::create);
  return joined;
}

struct LiveTransports {
  ForkSafeMutex mutex;
  std::set<DeviceTransport*> all;
};

LiveTransports& live_transports() {
  static auto* const live = new LiveTransports;
  return *live;
}

}  // namespace

DeviceTransport::DeviceTransport(Group& group, Collectives& host, Device& device,
                                 std::unique_ptr<DeviceCollectives> collectives)
    : group_(group), host_(host), device_(device), collectives_(std::move(collectives)) {
  watcher_.post(cuda::mark_background_thread);
  // It comes after CUDA's exit handler and MPI's, and so runs before them.
  static std::once_flag once;
  std::call_once(once, os::at_exit, finish_at_exit);
  const std::lock_guard lock(live_transports().mutex);
  live_transports().all.insert(this);
}

DeviceTransport::~DeviceTransport() {
  finish();
  const std::lock_guard lock(live_transports().mutex);
  live_transports().all.erase(this);
}

// After an error the launcher ends the job.
void DeviceTransport::finish_at_exit(int status) {
  if (status != 0) return;
  const std::lock_guard lock(live_transports().mutex);
  for (DeviceTransport* transport : live_transports().all) transport->finish();
}

void DeviceTransport::finish() noexcept {
  if (fork_generation_ != os::fork_generation()) return;
  try {
    if (const std::optional<std::string> failure = watch(latest()))
      std::fprintf(stderr, "headrace: the last steps cannot end: %s\n", failure->c_str());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The device has failed, or CUDA has ended.
  }
}

bool DeviceTransport::is_demanded() { return nccl_setting() == NcclSetting::always; }

std::unique_ptr<DeviceTransport> DeviceTransport::start(Group& group, Collectives& host,
                                                        Device& device) {
  std::unique_ptr<DeviceCollectives> collectives = host.on_device();
  const NcclSetting setting = group.attempt(nccl_setting);
  group.rendezvous(CollectiveTag::connect, static_cast<uint64_t>(setting));
  const std::vector<Offer> offers =
      group.gather<Offer>({{!device.is_host(), collectives != nullptr}});
  const bool demanded =
      setting == NcclSetting::always && std::ranges::any_of(offers, &Offer::has_gpu);
  const bool all_gpus = std::ranges::all_of(offers, &Offer::has_gpu);
  if (demanded || !all_gpus || !std::ranges::all_of(offers, &Offer::has_own)) {
    const bool unasked =
        setting == NcclSetting::automatic && all_gpus && host.starts_nccl_unasked();
    if (!demanded && !unasked) return nullptr;
    try {
      collectives = start_nccl(group, device);
    } catch (const Error& error) {
      if (error.code() != Code::device) throw;
      if (!demanded) return nullptr;
      fail(Code::device, "HEADRACE_NCCL is 1, but ", error.what(),
           "; without that variable, gradients go through the host");
    }
  }
  return std::make_unique<DeviceTransport>(group, host, device, std::move(collectives));
}

void DeviceTransport::all_reduce(void* data, int64_t count, DType dtype) {
  if (count == 0) return;
  const Span span("train", "all-reduce", &device_, Stream::collective);
  group_.use_transport(
      [&] { collectives_->all_reduce(data, count, dtype, device_.foreign(Stream::collective)); });
}

DeviceTransport::Mark DeviceTransport::mark() {
  const Mark mark{device_.record(Stream::collective), host_.count_queued()};
  // An error from the event means that the process is ending, or that the device has failed and its
  // next use will say so.
  watcher_.post([this, mark] { watch(mark); });
  const std::lock_guard lock(latest_mutex_);
  return latest_ = mark;
}

DeviceTransport::Mark DeviceTransport::latest() {
  const std::lock_guard lock(latest_mutex_);
  return latest_;
}

std::optional<std::string> DeviceTransport::watch(const Mark& mark) {
  constexpr auto kPause = std::chrono::microseconds(500);
  const Clock::time_point start = Clock::now();
  while (!given_up_ && mark.event && !mark.event->done()) {
    try {
      collectives_->check();
      host_.require_ranks(mark.number);
      if (Watchdog* watchdog = host_.watchdog()) watchdog->check_without_callback(start);
    } catch (const std::exception& error) {
      give_up(error);
      return error.what();
    }
    std::this_thread::sleep_for(kPause);
  }
  return std::nullopt;
}

// The program may use MPI itself, so this thread, within a call to Headrace, may be the only one
// that can listen.
void DeviceTransport::wait(const Mark& mark) {
  constexpr auto kPause = std::chrono::microseconds(50);
  const Clock::time_point start = Clock::now();
  try {
    while (!mark.event->done()) {
      group_.use_transport([&] { host_.listen(); });
      if (Watchdog* watchdog = host_.watchdog()) watchdog->look_for_interrupt(start);
      std::this_thread::sleep_for(kPause);
    }
    group_.use_transport([] {});  // An abort ends the collectives too.
  } catch (const std::exception& error) {
    give_up(error);
    throw;
  }
}

void DeviceTransport::wait_for_all() {
  if (const Mark last = latest(); last.event) wait(last);
}

void DeviceTransport::give_up(const std::exception& error) {
  given_up_ = true;
  group_.give_up(error.what());
  host_.abandon();
  collectives_->abort();
}

}  // namespace hr
