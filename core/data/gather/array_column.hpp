#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/gather/column.hpp"
#include "tensor/array_view.hpp"

namespace hr {

// A column in the caller's memory, which the view's owner keeps alive.
class ArrayColumn final : public Column {
 public:
  // Rows lie along the first axis.
  ArrayColumn(const std::string& name, const ArrayView& array);

  // Sequences lie end to end along the first axis.
  ArrayColumn(const std::string& name, const ArrayView& steps, std::span<const int64_t> lengths);

  // Each row has a contiguous buffer of its own, which holds one `item`, or as many as `lengths`
  // says if that is not null.
  ArrayColumn(const std::string& name, const ArrayView& item, std::span<const void* const> rows,
              const int64_t* lengths);

  int64_t row_count() const { return row_count_; }

  int64_t length(int64_t row) const override {
    return starts_.empty() ? 1 : starts_[row + 1] - starts_[row];
  }

  void gather(std::span<const int64_t> rows, int64_t steps, const Converter& convert,
              std::byte* out) const override;

  // Converts `count` steps, from the step `first` on, of the sequence in the row `series`. A column
  // without sequences is the one series 0, whose steps are its rows. Returns the end of what it
  // wrote.
  std::byte* read_steps(int64_t series, int64_t first, int64_t count, const Converter& convert,
                        std::vector<std::byte>& scratch, std::byte* out) const;

 private:
  const std::byte* address(int64_t row) const;
  // Returns how many of the first rows it copied: none, unless that is the quicker way.
  size_t copy_scattered_rows(std::span<const int64_t> rows, std::byte* out) const;
  void gather_packed_rows(std::span<const int64_t> rows, const Converter& convert,
                          std::byte* out) const;
  std::byte* read_strided(const std::byte* data, int64_t items, const Converter& convert,
                          std::vector<std::byte>& scratch, std::byte* out) const;

  ArrayView items_;  // (items, item...). Only its layout counts if there are `buffers_`.
  int64_t item_bytes_ = byte_size(spec().dtype, spec().item);
  int64_t row_count_;
  std::vector<int64_t> starts_;  // Of sequences: each one's first item, and then the total.
  std::vector<const void*> buffers_;
  bool packed_;  // Whether each row is one run of elements in native byte order.
};

}  // namespace hr
