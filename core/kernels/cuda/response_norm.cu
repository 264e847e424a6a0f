// Local response normalization, with a thread for each element. A warp reads each neighbouring
// channel in one piece.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/launch.cuh"
#include "kernels/normalization.hpp"

namespace hr::cuda {
namespace {

// The sum of term(element) over the channels from `before` below that of `at` to `after` above it.
template <class Term>
__device__ float sum_of_neighbours(Axis axis, const float* data, int64_t at, int64_t before,
                                   int64_t after, Term term) {
  const int64_t below = at / axis.inner % axis.extent;
  const int64_t above = axis.extent - 1 - below;
  const int64_t last = after < above ? after : above;
  float total = 0;
  for (int64_t offset = before < below ? -before : -below; offset <= last; ++offset) {
    total += term(data[at + offset * axis.inner]);
  }
  return total;
}

__device__ float response_base(const ResponseNorm& norm, const float* x, int64_t at) {
  const auto square = [](float value) { return value * value; };
  return norm.k +
         norm.factor * sum_of_neighbours(norm.axis, x, at, norm.before, norm.after, square);
}

int64_t count_of(Axis axis) { return axis.outer * axis.extent * axis.inner; }

void response_norm(const Gpu& gpu, const ResponseNorm& norm, const float* x, float* y) {
  for_each(gpu.queue, count_of(norm.axis), [=] __device__(int64_t at) {
    y[at] = x[at] * inverse_power<Math>(response_base(norm, x, at), norm.beta);
  });
}

// The workspace gets what each output passes back through its base, to all that it summed.
void response_norm_gradient(const Gpu& gpu, const ResponseNorm& norm, const float* x,
                            const float* dy, float* dx, float* workspace) {
  for_each(gpu.queue, count_of(norm.axis), [=] __device__(int64_t at) {
    const float base = response_base(norm, x, at);
    const float direct = dy[at] * inverse_power<Math>(base, norm.beta);
    dx[at] = direct;
    workspace[at] = direct * x[at] / base;
  });
  for_each(gpu.queue, count_of(norm.axis), [=] __device__(int64_t at) {
    const float passed = sum_of_neighbours(norm.axis, workspace, at, norm.after, norm.before,
                                           [](float value) { return value; });
    dx[at] -= 2 * norm.factor * norm.beta * x[at] * passed;
  });
}

const auto kResponseNormKernels = Registrar(BackendKind::cuda)
                                      .add<response_norm>(kernel::response_norm)
                                      .add<response_norm_gradient>(kernel::response_norm_gradient);

}  // namespace
}  // namespace hr::cuda
