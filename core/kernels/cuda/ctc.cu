// A block walks through the steps of a sequence, with a thread for each state. The gradient's terms
// are then added up by one thread for each step, in a fixed order and without atomics.
#include "kernels/ctc.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/faults.cuh"
#include "kernels/cuda/simt/launch.cuh"
#include "kernels/expression.hpp"

namespace hr::cuda {
namespace {

constexpr int kMostStateThreads = 512;

Grid lattice_grid(Queue queue, const Ctc& task) {
  const int64_t threads = runs_of(kWarpSize, most_states(task)) * kWarpSize;
  return {blocks_for(queue, task.batch),
          static_cast<unsigned>(std::min<int64_t>(threads, kMostStateThreads))};
}

__global__ void __launch_bounds__(kMostStateThreads)
    alphas_kernel(Ctc task, float* losses, WideFloat* alphas) {
  for (int64_t sequence = blockIdx.x; sequence < task.batch; sequence += gridDim.x) {
    const CtcLattice lattice = lattice_of(task, sequence);
    for (int64_t step = 0; step < lattice.steps; ++step) {
      const WideFloat* const before = states_at(lattice, step - 1, alphas);
      for (int64_t state = threadIdx.x; state < lattice.states; state += blockDim.x) {
        states_at(lattice, step, alphas)[state] =
            wide_product(arriving<1>(lattice, before, state), emission(lattice, step, state));
      }
      __syncthreads();
    }
    if (threadIdx.x == 0) losses[sequence] = 0 - wide_log(likelihood_of(lattice, alphas));
  }
}

// `betas` has two rows for each sequence, which the steps take in turn.
__global__ void __launch_bounds__(kMostStateThreads)
    occupancies_kernel(Ctc task, const WideFloat* alphas, WideFloat* betas, float* occupancies) {
  for (int64_t sequence = blockIdx.x; sequence < task.batch; sequence += gridDim.x) {
    const CtcLattice lattice = lattice_of(task, sequence);
    const WideFloat likelihood = likelihood_of(lattice, alphas);
    const WideFloat* after = nullptr;
    for (int64_t step = lattice.steps - 1; step >= 0; --step) {
      WideFloat* const now = betas + (2 * sequence + step % 2) * most_states(task);
      for (int64_t state = threadIdx.x; state < lattice.states; state += blockDim.x) {
        const WideFloat alpha = states_at(lattice, step, alphas)[state];
        const WideFloat beta = arriving<-1>(lattice, after, state);
        now[state] = wide_product(beta, emission(lattice, step, state));
        states_at(lattice, step, occupancies)[state] = occupancy(alpha, beta, likelihood);
      }
      __syncthreads();
      after = now;
    }
  }
}

void check_ctc_targets(const Gpu& gpu, const Ctc& task, FaultSink labels, FaultSink blanks) {
  for_each(gpu.queue, task.batch * task.labels, [=] __device__(int64_t index) {
    const auto is_bad = [&](int64_t i) { return is_bad_target(task, i); };
    if (!is_bad(index)) return;
    const int64_t value = task.targets[index];
    report(value == task.blank ? blanks : labels, index, is_bad, value, task.classes - 1);
  });
}

void ctc_forward(const Gpu& gpu, const Ctc& task, float* losses, float* alphas) {
  if (task.batch == 0) return;
  launch(gpu.queue, lattice_grid(gpu.queue, task), alphas_kernel, task, losses,
         reinterpret_cast<WideFloat*>(alphas));
}

void ctc_backward(const Gpu& gpu, const Ctc& task, const float* alphas, const float* dlosses,
                  float* dlog_probs) {
  const int64_t rows = task.batch * task.steps;
  if (rows == 0) return;
  auto* const betas = gpu.context.scratch<WideFloat>(task.batch * 2 * most_states(task));
  float* const occupancies = gpu.context.scratch(rows * most_states(task));
  launch(gpu.queue, lattice_grid(gpu.queue, task), occupancies_kernel, task,
         reinterpret_cast<const WideFloat*>(alphas), betas, occupancies);
  fill(gpu, dlog_probs, rows * task.classes, 0);
  for_each(gpu.queue, rows, [=] __device__(int64_t row) {
    const int64_t sequence = row / task.steps;
    const int64_t step = row % task.steps;
    const CtcLattice lattice = lattice_of(task, sequence);
    if (step >= lattice.steps) return;
    share_out(lattice, states_at(lattice, step, occupancies), dlosses[sequence],
              dlog_probs + row * task.classes);
  });
}

const auto kCtcKernels = Registrar(BackendKind::cuda)
                             .add<check_ctc_targets>(kernel::check_ctc_targets)
                             .add<ctc_forward>(kernel::ctc_forward)
                             .add<ctc_backward>(kernel::ctc_backward);

}  // namespace
}  // namespace hr::cuda
