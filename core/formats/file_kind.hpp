// What a file is, by its first bytes and never by its name.
#pragma once

#include <cstdint>

#include "base/file.hpp"

namespace hr {

enum class FileKind : uint8_t { safetensors, onnx };

// Refuses any other file, and says what it is instead.
FileKind identify(const os::File& file);

}  // namespace hr
