#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "data/column.hpp"
#include "data/crew.hpp"
#include "data/feeder_options.hpp"
#include "data/parcel.hpp"

namespace hr {

// Refuses a conversion of a stream that is not among `streams`.
void check_converted_streams(std::span<const ConversionRequest> requests,
                             std::span<const StreamSpec> streams);

// Copies and converts rows into memory that the feeder's device reads directly.
class Gatherer {
 public:
  // The share of a stream's conversion that each side does.
  struct Route {
    Converter on_host;
    std::optional<Conversion> on_device;
  };

  Gatherer(Device& device, std::vector<ConversionRequest> requests);

  // `leading` is the shape that the rows take in the batch: (rows), or (lanes, steps).
  Parcel gather(const Columns& columns, std::span<const int64_t> rows, const Shape& leading);

  Route route(const StreamSpec& stream) const;
  void allocate(Parcel& parcel) const { parcel.memory = device_.allocate_pinned(parcel.bytes); }

 private:
  void fill(const Column& column, std::span<const int64_t> rows, int64_t steps, std::byte* out);

  Device& device_;
  std::vector<ConversionRequest> requests_;
  Crew crew_;
};

}  // namespace hr
