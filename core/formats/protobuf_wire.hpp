#pragma once

#include <cstdint>

namespace hr::protobuf {

// How a field's value is encoded: the low three bits of its tag.
enum class Wire : uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

}  // namespace hr::protobuf
