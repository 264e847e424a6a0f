// Pageable memory travels to and from a GPU through pinned staging buffers. Pinning is slow and
// takes memory from the whole machine, so a large tensor goes in pieces, whose buffers are reused.
#pragma once

#include <cstdint>
#include <deque>

#include "tensor/device.hpp"

namespace hr {

inline constexpr int64_t kStagingPieceBytes = int64_t{16} << 20;

// Bounds the pinned memory of one upload.
class StagingLimit {
 public:
  // Enough for a large batch to be staged whole while the step before it runs.
  static constexpr int64_t kBytes = 8 * kStagingPieceBytes;

  // Waits for the oldest pieces until another of this size fits.
  void make_room(int64_t bytes) {
    while (!pieces_.empty() && bytes_ + bytes > kBytes) {
      pieces_.front().arrival->wait();
      bytes_ -= pieces_.front().bytes;
      pieces_.pop_front();
    }
  }

  void add(int64_t bytes, const EventPtr& arrival) {
    pieces_.push_back({bytes, arrival});
    bytes_ += bytes;
  }

 private:
  struct Piece {
    int64_t bytes;
    EventPtr arrival;
  };

  std::deque<Piece> pieces_;  // On their way, oldest first.
  int64_t bytes_ = 0;
};

}  // namespace hr
