// At the precision bfloat16: which float32 buffers are stored in 16 bits.
//
// Kernels compute in float32 however their values are stored, and a product rounds an operand that
// is still float32. So this decides only where values are rounded, and how much memory moves. A
// buffer is narrow if all the launches that touch it allow that, it is no result, and either:
// - only products read it, as an operand, so that nothing is lost; or
// - it lies between two products, and is made by the first, or from narrow values alone. Smaller
//   ones, such as a bias, do not count.
// So a loss, a parameter's gradient and a sum with a float32 value stay float32. A float32 value
// that several products read is rounded once for them all.
#pragma once

#include "graph/schedule/schedule.hpp"

namespace hr {

// `types` are those of the schedule's values.
void narrow(Schedule& schedule, const ValueTypes& types);

}  // namespace hr
