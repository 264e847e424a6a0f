#pragma once

#include "kernels/kernels.hpp"

namespace hr::cpu {

// On the instruction set chosen for this process.
Kernels& kernels();

}  // namespace hr::cpu
