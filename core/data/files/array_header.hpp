// The headers of IDX and .npy files.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/narrow_type.hpp"
#include "tensor/shape.hpp"

namespace hr {

struct ArrayHeader {
  static constexpr int64_t kMostBytes = int64_t{1} << 16;

  int64_t bytes = 0;  // Its own: the elements follow it.
  StoredType type = DType::uint8;
  Shape shape;
  bool big_endian = false;
  bool fortran_order = false;
};

// `start` holds the file's first kMostBytes, if it has as many.
bool looks_like_idx(std::string_view start);
bool looks_like_npy(std::string_view start);
ArrayHeader parse_idx_header(std::string_view start);
ArrayHeader parse_npy_header(std::string_view start);

}  // namespace hr
