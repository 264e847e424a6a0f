#include "kernels/cpu/cpu_kernels.hpp"

#include "base/error.hpp"

namespace hr::cpu {

Kernels& kernels() { fail(Code::internal, "this build has no CPU kernels"); }

}  // namespace hr::cpu
