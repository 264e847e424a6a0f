#include "base/error.hpp"
#include "kernels/cpu/cpu_kernels.hpp"

namespace hr::cpu {

void CpuKernels::recurrence(const Recurrence&, const RecurrenceResults&, WeightCache&) {
  fail(Code::internal, "this back end has no recurrent kernels");
}

void CpuKernels::recurrence_gradient(const Recurrence&, const RecurrenceGradients&, WeightCache&) {
  fail(Code::internal, "this back end has no recurrent kernels");
}

}  // namespace hr::cpu
