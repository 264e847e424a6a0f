#pragma once

#include <cstdint>
#include <string_view>

namespace hr {

// What a model's matrix products round their operands to. Their sums are float32 in all three.
enum class Precision : uint8_t { float32, tf32, bfloat16 };

Precision precision_named(std::string_view name);
const char* name_of(Precision precision);

}  // namespace hr
