#include "tensor/upload.hpp"

#include <algorithm>
#include <exception>

namespace hr {

Upload::Upload(const Tensor& source, Device& device)
    : source_(source), destination_(Tensor::empty(source.dtype(), source.shape(), device)) {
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
  Device& device = destination_.device();
  while (sent_ < bytes) {
    const int64_t piece = std::min(kStagingPieceBytes, bytes - sent_);
    limit_.make_room(piece);
    const std::shared_ptr<Storage> staged = device.allocate_pinned(piece);
    host_device().copy(staged->data(), source_.data() + sent_, piece, Stream::compute);
    device.copy(destination_.data() + sent_, staged->data(), piece, Stream::copy);
    arrival_ = device.record(Stream::copy);
    staged->set_pending({arrival_});
    limit_.add(piece, arrival_);
    sent_ += piece;
  }
  return arrival_;
}

void Upload::finish() { destination_.device().order_after(Stream::compute, send(source_.bytes())); }

}  // namespace hr
