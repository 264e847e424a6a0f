#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "data/gather/gatherer.hpp"
#include "data/gather/staging_buffer.hpp"
#include "data/sampling/sampler.hpp"

namespace hr {

// Mirrors hr_feeder_options, where each field is described.
struct FeederOptions {
  Sampling sampling;
  uint64_t seed = 0;
  Device* device = &host_device();
  int64_t prefetch = 2;
  std::vector<ConversionRequest> conversions;
};

// With a reader's options, this decides every batch of an epoch.
struct Epoch {
  uint64_t seed = 0;
  int64_t number = 0;

  friend bool operator==(const Epoch&, const Epoch&) = default;
};

// One feeder's way through a source. The const methods may be called from any thread, and the
// others only from the feeder's.
class Reader {
 public:
  virtual ~Reader() = default;

  // -1 if it cannot tell.
  virtual int64_t batch_count(Epoch epoch) const = 0;

  // Of whatever in the data decides the order.
  virtual uint64_t fingerprint() const = 0;

  // Whether it calls the user's code, which may block, and sees how far ahead it is read.
  virtual bool calls_back() const = 0;

  // Moves to the batch `first`, or to an earlier one if it cannot skip. Returns which.
  virtual int64_t begin(Epoch epoch, int64_t first) = 0;

  // Empty at the epoch's end.
  virtual std::optional<StagingBuffer> read(Gatherer& gatherer) = 0;
};

// Where a feeder's rows come from.
class Source {
 public:
  virtual ~Source() = default;

  // -1 if it cannot tell.
  virtual int64_t row_count() const = 0;

  // None if it cannot tell.
  virtual std::span<const ColumnSpec> specs() const = 0;

  // Refuses options that do not suit it. The reader keeps what it needs alive.
  virtual std::unique_ptr<Reader> open(const FeederOptions& options) const = 0;
};

}  // namespace hr
