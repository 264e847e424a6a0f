#pragma once

#include <cstdint>

#include "tensor/staging.hpp"
#include "tensor/tensor.hpp"

namespace hr {

// A host tensor that moves to a GPU piece by piece, on the copy stream, as its first reader asks
// for it. The device can then work on one piece while the host stages and sends the next.
class Upload {
 public:
  // Takes the destination's memory, and sends nothing yet.
  Upload(const Tensor& source, Device& device);
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;

  // Orders the compute stream after whatever was sent.
  ~Upload();

  const Tensor& destination() const { return destination_; }

  // Sends what is left of the first `bytes`. They have arrived once the event, which may be null,
  // has passed.
  EventPtr send(int64_t bytes);

  // Sends the rest, and orders the compute stream after it.
  void finish();

 private:
  Tensor source_;
  Tensor destination_;
  StagingLimit limit_;
  int64_t sent_ = 0;
  EventPtr arrival_;  // Of the latest piece.
};

}  // namespace hr
