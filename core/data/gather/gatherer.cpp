#include "data/gather/gatherer.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"

namespace hr {
namespace {

void check_request(const ConversionRequest& request) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const auto fits = [](double number) { return std::abs(number) <= kLargest; };
  if (!fits(request.scale) || !fits(request.offset)) {
    fail(Code::value, "the scale and offset of the stream ", quote(request.name),
         " must be finite in float32, but are ", request.scale, " and ", request.offset);
  }
  if (request.scale == 0) {
    fail(Code::value, "the scale of the stream ", quote(request.name),
         " is 0, which would erase it; 1 leaves it as it is");
  }
}

int64_t longest(const Column& column, std::span<const int64_t> rows) {
  int64_t steps = 0;
  for (const int64_t row : rows) steps = std::max(steps, column.length(row));
  return steps;
}

}  // namespace

void check_converted_columns(std::span<const ConversionRequest> requests,
                             std::span<const ColumnSpec> columns) {
  for (const ConversionRequest& request : requests) {
    if (std::ranges::find(columns, request.name, &ColumnSpec::name) == columns.end()) {
      fail(Code::name, "there is no stream ", quote(request.name),
           " to convert; there are: ", list_names(columns));
    }
  }
}

Gatherer::Gatherer(Device& device, std::vector<ConversionRequest> requests)
    : device_(device), requests_(std::move(requests)) {
  for (const ConversionRequest& request : requests_) {
    check_request(request);
    if (std::ranges::count(requests_, request.name, &ConversionRequest::name) > 1) {
      fail(Code::name, "the stream ", quote(request.name), " has more than one conversion");
    }
  }
}

Gatherer::Route Gatherer::route(const ColumnSpec& spec) const {
  const auto found = std::ranges::find(requests_, spec.name, &ConversionRequest::name);
  const ConversionRequest request = found != requests_.end() ? *found : ConversionRequest{};
  // Adding 0 turns an offset of -0 into 0, so that padding has the same bits on either route.
  Conversion conversion{.from = spec.dtype, .scale = request.scale, .offset = request.offset + 0.0};
  const bool to_float32 = conversion.rescales() || spec.dtype == DType::float64;
  conversion.to = request.dtype.value_or(to_float32 ? DType::float32 : spec.dtype);

  // The device cannot tell padding from data, and an offset would make it other than zero.
  const bool keeps_padding = !spec.sequences || conversion.offset == 0;
  if (!device_.is_host() && size_of(conversion.to) > size_of(conversion.from) && keeps_padding) {
    return {Converter({.from = spec.dtype, .to = spec.dtype}), conversion};
  }
  return {Converter(conversion), std::nullopt};
}

StagingBuffer Gatherer::gather(const Columns& columns, std::span<const int64_t> rows,
                               const Shape& leading) {
  StagingBuffer buffer{.rows = leading.count()};
  buffer.items.reserve(columns.size());
  for (const auto& column : columns) {
    const ColumnSpec& spec = column->spec();
    const auto [on_host, on_device] = route(spec);
    Shape shape = leading;
    if (spec.sequences) shape.push_back(longest(*column, rows));
    buffer.add(spec.name, on_host.conversion().to, shape.followed_by(spec.item), on_device);
    if (spec.sequences) buffer.add(spec.lengths_name(), DType::int64, leading);
  }
  allocate(buffer);

  auto item = buffer.items.begin();
  for (const auto& column : columns) {
    const bool sequences = column->spec().sequences;
    fill(*column, rows, sequences ? item->shape[leading.rank()] : 1, buffer.data(*item));
    ++item;
    if (!sequences) continue;
    auto* lengths = reinterpret_cast<int64_t*>(buffer.data(*item++));
    for (const int64_t row : rows) *lengths++ = column->length(row);
  }
  return buffer;
}

void Gatherer::fill(const Column& column, std::span<const int64_t> rows, int64_t steps,
                    std::byte* out) {
  const Converter convert = route(column.spec()).on_host;
  const int64_t count = std::ssize(rows);
  const int64_t row_bytes = steps * byte_size(convert.conversion().to, column.spec().item);
  if (count == 0 || row_bytes == 0) return;
  const int64_t rows_per_part = divide_up(count, WorkerPool::parts_for(count * row_bytes));
  workers_.run(divide_up(count, rows_per_part), [&](int64_t part) {
    const int64_t first = part * rows_per_part;
    column.gather(rows.subspan(first, std::min(rows_per_part, count - first)), steps, convert,
                  out + first * row_bytes);
  });
}

}  // namespace hr
