#include "tensor/upload.hpp"

#include <exception>

namespace hr {

Upload::Upload(const Tensor& source, Device& device)
    : source_(source),
      destination_(Tensor::empty(source.dtype(), source.shape(), device)),
      pinned_(device.allocate_pinned(source.bytes())) {
  source.storage()->wait();
  // Earlier calls may still be using the destination's memory.
  device.order_after(Stream::copy, device.record(Stream::compute));
}

Upload::~Upload() {
  try {
    destination_.device().order_after(Stream::compute, arrival_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The device has failed, and its next use will say so.
  }
}

EventPtr Upload::send(int64_t bytes) {
  if (bytes <= sent_) return arrival_;
  Device& device = destination_.device();
  std::byte* staged = pinned_->data() + sent_;
  host_device().copy(staged, source_.data() + sent_, bytes - sent_, Stream::compute);
  device.copy(destination_.data() + sent_, staged, bytes - sent_, Stream::copy);
  arrival_ = device.record(Stream::copy);
  pinned_->set_pending({arrival_});
  sent_ = bytes;
  return arrival_;
}

void Upload::finish() { destination_.device().order_after(Stream::compute, send(source_.bytes())); }

}  // namespace hr
