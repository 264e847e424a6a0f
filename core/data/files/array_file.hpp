#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/array_view.hpp"

namespace hr {

enum class ArrayFormat : uint8_t { idx, npy, either };

// A read-only memory map of the file, or its decompressed contents if it is gzipped.
ArrayView read_array_file(std::string_view path, ArrayFormat format);

}  // namespace hr
