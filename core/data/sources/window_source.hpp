// Sliding windows over series that stay where they are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/sources/table_source.hpp"

namespace hr {

// The arguments of hr_source_create_windows, where each is described.
struct WindowOptions {
  int64_t length = 1;
  int64_t horizon = 0;
  int64_t stride = 1;
  std::vector<std::string> targets;
};

TableSource make_window_source(const TableSource& source, const WindowOptions& options);

}  // namespace hr
