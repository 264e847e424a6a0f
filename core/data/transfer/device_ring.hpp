#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "tensor/device.hpp"
#include "tensor/storage.hpp"

namespace hr {

// Device memory for the copy stream to fill. The device's own cache hands memory out in the order
// of the compute stream, so a copy into that would wait for every step queued so far. A slot of the
// ring waits only for the steps queued before its release.
class DeviceRing : public std::enable_shared_from_this<DeviceRing> {
 public:
  // It has `slots` from its first use on. It grows while its slots are held, and then shrinks back.
  DeviceRing(Device& device, int64_t slots);
  DeviceRing(const DeviceRing&) = delete;
  DeviceRing& operator=(const DeviceRing&) = delete;
  ~DeviceRing();

  // Orders the copy stream after the slot's last consumer. The caller sets the pending event. The
  // slot comes back when it is released, on any thread, and may outlive the ring.
  std::shared_ptr<Storage> take(int64_t bytes);

 private:
  struct Slot {
    std::shared_ptr<Storage> memory;
    EventPtr filled;    // On the copy stream.
    EventPtr consumed;  // On the compute stream.
  };

  class Lease;

  Slot take_free(int64_t bytes);
  Slot grow(int64_t bytes);
  void put_back(Slot slot);

  Device& device_;
  int64_t slots_;
  std::mutex mutex_;
  std::vector<Slot> free_;  // The one released longest ago is first.
  bool stocked_ = false;
};

}  // namespace hr
