#include "data/transfer/device_ring.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/error.hpp"
#include "base/os.hpp"

namespace hr {
namespace {

// Gives memory back to the device's cache, whose next user is on the compute stream.
void retire(Device& device, std::shared_ptr<Storage> memory, const EventPtr& filled) noexcept {
  try {
    device.order_after(Stream::compute, filled);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The device has failed, and its next call will say so.
  }
  memory.reset();
}

}  // namespace

class DeviceRing::Lease final : public Storage {
 public:
  Lease(std::weak_ptr<DeviceRing> ring, const std::shared_ptr<Storage>& memory)
      : Storage(memory->device(), memory->data(), memory->bytes(), {}),
        ring_(std::move(ring)),
        memory_(memory) {}

  ~Lease() override {
    const EventPtr filled = pending().event;
    try {
      // After a fork, the ring's lock may belong to a thread that is not here.
      if (const auto ring = ring_.lock(); ring && fork_generation_ == os::fork_generation()) {
        ring->put_back({memory_, filled, device().record(Stream::compute)});
        return;
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Without an event the slot cannot be reused, but the cache can still have it.
    }
    retire(device(), std::move(memory_), filled);
  }

 private:
  std::weak_ptr<DeviceRing> ring_;
  std::shared_ptr<Storage> memory_;
  uint64_t fork_generation_ = os::fork_generation();
};

DeviceRing::DeviceRing(Device& device, int64_t slots) : device_(device), slots_(slots) {}

DeviceRing::~DeviceRing() {
  for (Slot& slot : free_) retire(device_, std::move(slot.memory), slot.filled);
}

std::shared_ptr<Storage> DeviceRing::take(int64_t bytes) {
  Slot slot = take_free(bytes);
  if (slot.memory == nullptr) slot = grow(bytes);
  auto lease = std::make_shared<Lease>(weak_from_this(), slot.memory);
  lease->set_pending({slot.filled, nullptr});
  device_.order_after(Stream::copy, slot.consumed);
  return lease;
}

DeviceRing::Slot DeviceRing::take_free(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::ranges::find_if(free_, [&](const Slot& slot) { return slot.memory->bytes() >= bytes; });
  if (found == free_.end()) return {};
  // The newest may have been released after the step just queued. Growing the ring instead makes
  // this copy wait as well, but spares the later ones.
  if (found + 1 == free_.end() && !found->consumed->done()) return {};
  Slot slot = std::move(*found);
  free_.erase(found);
  return slot;
}

DeviceRing::Slot DeviceRing::grow(int64_t bytes) {
  std::vector<std::shared_ptr<Storage>> blocks{device_.allocate(bytes)};
  std::unique_lock lock(mutex_);
  const int64_t wanted = std::exchange(stocked_, true) ? 1 : slots_;
  lock.unlock();
  try {
    while (std::ssize(blocks) < wanted) blocks.push_back(device_.allocate(bytes));
  } catch (const Error& error) {
    if (error.code() != Code::memory) throw;
    blocks.resize(1);  // The rest of the program needs the memory more than the ring does.
  }
  const EventPtr consumed = device_.record(Stream::compute);
  for (size_t spare = 1; spare < blocks.size(); ++spare) put_back({blocks[spare], {}, consumed});
  return {blocks[0], {}, consumed};
}

void DeviceRing::put_back(Slot slot) {
  std::unique_lock lock(mutex_);
  free_.push_back(std::move(slot));
  if (std::ssize(free_) <= slots_) return;
  // Dropping the smallest leaves slots that any batch fits in.
  const auto smallest =
      std::ranges::min_element(free_, {}, [](const Slot& free) { return free.memory->bytes(); });
  Slot surplus = std::move(*smallest);
  free_.erase(smallest);
  lock.unlock();
  retire(device_, std::move(surplus.memory), surplus.filled);
}

}  // namespace hr
