#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensor/device.hpp"
#include "tensor/dtype.hpp"

namespace hr {

// These mirror hr_conversion and hr_feeder_options, where each field is described.

struct ConversionRequest {
  std::string name;  // Of the stream.
  std::optional<DType> dtype;
  double scale = 1;
  double offset = 0;
};

// The options that decide which rows make up which batch.
struct Sampling {
  int64_t batch_size = 64;
  bool shuffle = false;
  bool drop_last = false;
  int64_t rank = 0;
  int64_t world_size = 1;
  bool pad_shards = true;
  int64_t max_tokens = 0;
  int64_t bucket_batches = 0;
  int64_t chunk_length = 0;

  bool by_length() const { return max_tokens > 0 || bucket_batches > 0; }
};

struct FeederOptions {
  Sampling sampling;
  uint64_t seed = 0;
  Device* device = &host_device();
  int64_t prefetch = 2;
  std::vector<ConversionRequest> conversions;
};

}  // namespace hr
