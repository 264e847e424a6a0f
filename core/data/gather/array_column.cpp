#include "data/gather/array_column.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/sizes.hpp"

namespace hr {
namespace {

constexpr int64_t kCacheLine = 64;

ColumnSpec spec_along_first_axis(const std::string& name, const ArrayView& array, bool sequences) {
  if (array.shape.rank() == 0) {
    fail(Code::shape, "the stream ", quote(name), " is a scalar, but needs an axis of rows");
  }
  return {name, array.dtype, array.shape.axes(1, array.shape.rank()), sequences};
}

std::vector<int64_t> running_totals(const std::string& name, std::span<const int64_t> lengths) {
  std::vector<int64_t> starts(lengths.size() + 1);
  for (size_t row = 0; row < lengths.size(); ++row) {
    if (lengths[row] < 0) {
      fail(Code::index, "sequence ", row, " of the stream ", quote(name),
           " has a negative length: ", lengths[row]);
    }
    starts[row + 1] = checked_add(starts[row], lengths[row]);
  }
  return starts;
}

bool is_packed(ArrayView items, int64_t items_in_a_run) {
  items.shape[0] = items_in_a_run;
  return !items.byte_swapped && items.narrow == nullptr && items.contiguous();
}

// A shuffled row misses the TLB and every cache. Asking for its start early hides that, and the
// hardware's own prefetcher takes over from there.
void prefetch_row(const std::byte* row, int64_t bytes) {
  constexpr int64_t kMostBytes = 1024;
  for (int64_t at = 0; at < std::min(bytes, kMostBytes); at += kCacheLine) {
    __builtin_prefetch(row + at, 0, 2);
  }
}

}  // namespace

ArrayColumn::ArrayColumn(const std::string& name, const ArrayView& array)
    : Column(spec_along_first_axis(name, array, false)),
      items_(array),
      row_count_(array.shape[0]),
      packed_(is_packed(array, 1)) {}

ArrayColumn::ArrayColumn(const std::string& name, const ArrayView& steps,
                         std::span<const int64_t> lengths)
    : Column(spec_along_first_axis(name, steps, true)),
      items_(steps),
      row_count_(std::ssize(lengths)),
      starts_(running_totals(name, lengths)),
      packed_(is_packed(steps, steps.shape[0])) {
  if (starts_.back() != steps.shape[0]) {
    fail(Code::shape, "the lengths of the stream ", quote(name), " add up to ", starts_.back(),
         ", but it has ", steps.shape[0], " steps");
  }
}

ArrayColumn::ArrayColumn(const std::string& name, const ArrayView& item,
                         std::span<const void* const> rows, const int64_t* lengths)
    : Column({name, item.dtype, item.shape, lengths != nullptr}),
      items_(item),
      row_count_(std::ssize(rows)),
      buffers_(rows.begin(), rows.end()),
      packed_(!item.byte_swapped) {
  check_new_column(spec(), {});
  if (lengths != nullptr) starts_ = running_totals(name, {lengths, rows.size()});
  items_.shape = Shape{1}.followed_by(item.shape);
  items_.strides = contiguous_strides(items_.shape, size_of(item.dtype));
  for (int64_t row = 0; row < row_count_; ++row) {
    if (checked_multiply(length(row), item_bytes_) > 0 && rows[row] == nullptr) {
      fail(Code::handle, "row ", row, " of the stream ", quote(name), " is null");
    }
  }
}

const std::byte* ArrayColumn::address(int64_t row) const {
  if (!buffers_.empty()) return static_cast<const std::byte*>(buffers_[row]);
  return items_.data + (starts_.empty() ? row : starts_[row]) * items_.strides[0];
}

void ArrayColumn::gather(std::span<const int64_t> rows, int64_t steps, const Converter& convert,
                         std::byte* out) const {
  if (packed_ && !spec().sequences) {
    const size_t copied = convert.copies() ? copy_scattered_rows(rows, out) : 0;
    gather_packed_rows(rows.subspan(copied), convert, out + copied * item_bytes_);
    return;
  }
  const int64_t item_count = spec().item.count();
  const int64_t row_bytes = steps * item_count * size_of(convert.conversion().to);
  std::vector<std::byte> scratch;
  for (const int64_t row : rows) {
    std::byte* padding = packed_ ? convert(address(row), length(row) * item_count, out)
                                 : read_strided(address(row), length(row), convert, scratch, out);
    out += row_bytes;
    std::memset(padding, 0, out - padding);
  }
}

std::byte* ArrayColumn::read_steps(int64_t series, int64_t first, int64_t count,
                                   const Converter& convert, std::vector<std::byte>& scratch,
                                   std::byte* out) const {
  if (!spec().sequences && !buffers_.empty()) {
    for (int64_t row = first; row < first + count; ++row) {
      out = read_strided(address(row), 1, convert, scratch, out);
    }
    return out;
  }
  const std::byte* data = address(series) + first * items_.strides[0];
  return packed_ && items_.strides[0] == item_bytes_
             ? convert(data, count * spec().item.count(), out)
             : read_strided(data, count, convert, scratch, out);
}

// One core copies a scattered row no faster than memory answers its few open requests. Going
// through several rows in step, while asking for the next ones, keeps more requests open.
size_t ArrayColumn::copy_scattered_rows(std::span<const int64_t> rows, std::byte* out) const {
  constexpr size_t kGroup = 4;
  constexpr int64_t kShortest = 4 * kCacheLine;
  constexpr int64_t kLongest = 256 * kCacheLine;
  const int64_t bytes = item_bytes_;
  if (bytes < kShortest || bytes > kLongest || rows.size() < kGroup) return 0;
  if (address(rows[1]) == address(rows[0]) + bytes) return 0;
  size_t done = 0;
  for (; done + kGroup <= rows.size(); done += kGroup, out += kGroup * bytes) {
    std::array<const std::byte*, 2 * kGroup> from{};
    for (size_t i = 0; i < from.size(); ++i) {
      from[i] = address(rows[std::min(done + i, rows.size() - 1)]);
    }
    for (int64_t line = 0; line < bytes; line += kCacheLine) {
      const int64_t at = std::min(line, bytes - kCacheLine);
#pragma GCC unroll 4
      for (size_t i = 0; i < kGroup; ++i) {
        __builtin_prefetch(from[kGroup + i] + at, 0, 2);
        std::memcpy(out + i * bytes + at, from[i] + at, kCacheLine);
      }
    }
  }
  return done;
}

void ArrayColumn::gather_packed_rows(std::span<const int64_t> rows, const Converter& convert,
                                     std::byte* out) const {
  const int64_t item_count = spec().item.count();
  const int64_t row_bytes = item_bytes_;
  const size_t lookahead = row_bytes > 256 ? 2 : 16;
  for (size_t first = 0, last = 0; first < rows.size(); first = last) {
    if (first + lookahead < rows.size()) prefetch_row(address(rows[first + lookahead]), row_bytes);
    // Rows that follow one another in memory go in one call.
    const std::byte* start = address(rows[first]);
    const std::byte* end = start;
    for (; last < rows.size() && address(rows[last]) == end; ++last) end += row_bytes;
    out = convert(start, static_cast<int64_t>(last - first) * item_count, out);
  }
}

std::byte* ArrayColumn::read_strided(const std::byte* data, int64_t items, const Converter& convert,
                                     std::vector<std::byte>& scratch, std::byte* out) const {
  ArrayView layout{.dtype = items_.dtype,
                   .shape = items_.shape,
                   .strides = items_.strides,
                   .byte_swapped = items_.byte_swapped,
                   .narrow = items_.narrow};
  layout.shape[0] = items;
  const int64_t count = layout.shape.count();
  const int64_t bytes = count * size_of(layout.dtype);
  if (convert.copies()) {
    pack_elements(layout, data, out);
    return out + bytes;
  }
  scratch.resize(std::max<size_t>(scratch.size(), bytes));
  pack_elements(layout, data, scratch.data());
  return convert(scratch.data(), count, out);
}

}  // namespace hr
