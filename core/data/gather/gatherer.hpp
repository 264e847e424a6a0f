#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/worker_pool.hpp"
#include "data/gather/column.hpp"
#include "data/gather/staging_buffer.hpp"
#include "tensor/device.hpp"

namespace hr {

// Mirrors hr_conversion, where each field is described.
struct ConversionRequest {
  std::string name;  // Of the column.
  std::optional<DType> dtype;
  double scale = 1;
  double offset = 0;
};

// Refuses a conversion of a column that is not among `columns`.
void check_converted_columns(std::span<const ConversionRequest> requests,
                             std::span<const ColumnSpec> columns);

// Copies and converts rows into memory that the feeder's device reads directly.
class Gatherer {
 public:
  // The share of a column's conversion that each side does.
  struct Route {
    Converter on_host;
    std::optional<Conversion> on_device;
  };

  Gatherer(Device& device, std::vector<ConversionRequest> requests);

  // `leading` is the shape that the rows take in the batch: (rows), or (lanes, steps).
  StagingBuffer gather(const Columns& columns, std::span<const int64_t> rows, const Shape& leading);

  Route route(const ColumnSpec& spec) const;
  void allocate(StagingBuffer& buffer) const {
    buffer.memory = device_.allocate_pinned(buffer.bytes);
  }

 private:
  void fill(const Column& column, std::span<const int64_t> rows, int64_t steps, std::byte* out);

  Device& device_;
  std::vector<ConversionRequest> requests_;
  WorkerPool workers_;
};

}  // namespace hr
