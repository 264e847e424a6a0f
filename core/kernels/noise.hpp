// The one source of noise, from which the ops make every distribution.
#pragma once

#include <cstdint>

#include "kernels/registry.hpp"

namespace hr::kernel {

// y (count) is uniform in [0, 1). Every back end draws the same numbers from the same key, which
// lies on the device, and the same stream.
inline constinit Kernel<void(Output y, int64_t count, const uint64_t* key, uint64_t stream)>
    uniform_noise{"uniform_noise"};

}  // namespace hr::kernel
