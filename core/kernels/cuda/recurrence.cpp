#include "base/error.hpp"
#include "kernels/cuda/cuda_kernels.hpp"

namespace hr::cuda {

void CudaKernels::recurrence(const Recurrence&, const RecurrenceResults&, WeightCache&) {
  fail(Code::internal, "this back end has no recurrent kernels");
}

void CudaKernels::recurrence_gradient(const Recurrence&, const RecurrenceGradients&, WeightCache&) {
  fail(Code::internal, "this back end has no recurrent kernels");
}

}  // namespace hr::cuda
