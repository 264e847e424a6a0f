// What a user declares about a file in CNTK's text format, and the limits on it.
#pragma once

#include <cstdint>
#include <string>

namespace hr::ctf {

inline constexpr int64_t kMostLineBytes = int64_t{64} << 20;
inline constexpr int64_t kMostChunkBytes = int64_t{1} << 30;  // Also of one sequence.
inline constexpr int64_t kMostDimension = int64_t{1} << 24;
inline constexpr int64_t kMostIndexDimension = INT32_MAX;  // Of a column that is never made dense.

// These mirror hr_ctf_stream and hr_ctf_options, where each field is described.

struct ColumnFormat {
  std::string name;
  std::string alias;
  int64_t dimension = 0;
  bool sparse = false;
  bool indices = false;
};

struct Options {
  int64_t chunk_bytes = int64_t{1} << 20;
  int64_t window_bytes = int64_t{128} << 20;
};

}  // namespace hr::ctf
